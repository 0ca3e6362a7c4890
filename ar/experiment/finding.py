"""Finding experiments: those with a ledger, and folders that have only a config.cfg so far."""

from collections.abc import Callable
from pathlib import Path

from ar.errors import ArError
from ar.experiment.site import Site, names, open_site, pick
from ar.git.checkout import FOLDER
from ar.git.repo import Repo, discover
from ar.records import Epoch


def find_site(start: Path, wanted: str | None) -> Site:
    repo = discover(start.absolute())
    known = _known(repo, start)
    in_home = Path.home() / FOLDER / (wanted or "")
    # A folder in the home could belong to any repository, so it is taken over only when named in full.
    if wanted and wanted.count("/") == 1 and (in_home / "config.cfg").is_file():
        known.setdefault(wanted, in_home)
    name = pick(sorted(known), wanted)
    return _open(repo, name, known[name], start)


def every_site(start: Path, complain: Callable[[str], None]) -> list[Site]:
    """One that cannot be opened does not hide the others."""
    repo, sites, errors = discover(start.absolute()), [], []
    for name, folder in sorted(_known(repo, start).items()):
        try:
            sites.append(_open(repo, name, folder, start))
        except ArError as error:
            errors.append(error)
    if errors and not sites:
        raise errors[0]
    for each in errors:
        complain(str(each))
    return sites


def _known(repo: Repo, start: Path) -> dict[str, Path | None]:
    """Each name, with its folder if it has no ledger yet."""
    here = start.resolve()
    projects = [path for path in (*here.parents[::-1], here) if path.is_relative_to(repo.root)]
    configs = [path for project in projects for path in project.glob(f"{FOLDER}/[!.]*/*/config.cfg")]
    return {**{"/".join(path.parts[-3:-1]): path.parent for path in configs}, **dict.fromkeys(names(repo))}


def _open(repo: Repo, name: str, folder: Path | None, start: Path) -> Site:
    site = None if folder else open_site(repo, name)
    if site and site.ledger.last(Epoch, imported=False):
        return site
    from ar.experiment import importing  # it brings in the engine, which `status` otherwise does without

    if site:
        return importing.catch_up(site)
    assert folder
    project = folder.parents[2]
    in_home = not project.is_relative_to(repo.root)
    return importing.adopt(start.absolute() if in_home else project, name, user_scope=in_home)
