"""Finding Tenon's own modules by their names, which spares each of some 250 a search of Python's finders."""

import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader


class _OwnModules:
    @staticmethod
    def find_spec(name: str, path: "list[str] | None" = None, _target: object = None) -> ModuleSpec | None:
        if not (path and name.startswith("tenon.")):
            return None
        base = f"{path[0]}/{name.rpartition('.')[2]}"
        is_package = not os.access(f"{base}.py", os.F_OK)
        file = f"{base}/__init__.py" if is_package else f"{base}.py"
        if is_package and not os.access(file, os.F_OK):
            return None
        spec = ModuleSpec(name, SourceFileLoader(name, file), origin=file)
        spec.has_location = True
        spec.submodule_search_locations = [base] if is_package else None
        return spec


def install() -> None:
    sys.meta_path.insert(0, _OwnModules)  # type: ignore[arg-type]
