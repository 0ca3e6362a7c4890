/- Lists the theorems of the module ArClaim, and every axiom that they rest on.
   The module is loaded as data, so none of its macros or options apply here. -/
import Lean
open Lean

partial def visit (env : Environment) (name : Name) : StateT NameSet IO Unit := do
  if (← get).contains name then return
  modify (·.insert name)
  let some info := env.find? name | throw (IO.userError s!"unknown constant {name}")
  info.type.getUsedConstants.forM (visit env)
  match info with
  | .axiomInfo _ => IO.println s!"axiom {name}"
  | .thmInfo it => it.value.getUsedConstants.forM (visit env)
  | .defnInfo it => it.value.getUsedConstants.forM (visit env)
  | .opaqueInfo it => it.value.getUsedConstants.forM (visit env)
  | .inductInfo it => it.ctors.forM (visit env)
  | _ => pure ()

def main : IO Unit := do
  initSearchPath (← findSysroot)
  let env ← importModules #[{ module := `ArClaim }] {}
  let some own := env.header.moduleData.back? | throw (IO.userError "no module")
  let mut seen : NameSet := {}
  for name in own.constNames do
    if let some (.thmInfo _) := env.find? name then
      IO.println s!"theorem {name}"
      seen := (← (visit env name).run seen).2
