import subprocess
import sys
import zipfile

from projects import ROOT, Project


def test_the_demo_really_compresses_better(tmp_path):
    result = Project(tmp_path).json("demo", "demo")
    demo = Project(tmp_path / "demo")
    assert result["best"] < 0.8 * result["baseline"] and "+OFFSET_BITS" in result["diff"]
    assert demo.git("diff") == ""
    demo.run("apply")
    measured = subprocess.run([sys.executable, "bench.py"], cwd=demo.root, capture_output=True, text=True)
    assert measured.stdout == f"size_bytes: {result['best']:.0f}\n"
    assert "not an empty folder" in Project(tmp_path).run("demo", "demo", status=1).stderr


def test_the_wheel_holds_every_shipped_file(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    code = (
        "from ar import demo; example = demo.find('compress'); folder = demo.copy(example, None);"
        "print(demo.__file__, demo.set_up(example, folder, {}, print).next().brief)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path / "site", capture_output=True, text=True)
    assert str(tmp_path / "site") in done.stdout and "OFFSET_BITS" in done.stdout, done.stderr
