"""A head count that comes through imports is refused exactly when CPython makes it 7."""

import subprocess
import sys

import pytest
from source_cases import write

SIZES = "H = _H = 7\nTABLE = {'h': 7}\nclass Sizes:\n    h = 7\ndef put(n):\n    TABLE['h'] = n\n"
BOTH = "from seven import *\nfrom other import *"
LONG = "def reset():\n" + "    a = 1\n" * 5 + "    inner()"

# The program's imports, the module `other`, and any more files.
CASES = {
    "the last star wins": (BOTH, "H = 8"),
    "the first star loses": ("from other import *\nfrom seven import *", "H = 8"),
    "a star replaces a name": ("from seven import H\nfrom other import *", "H = 8"),
    "a star gives the same": ("from seven import H\nfrom other import *", "from seven import H"),
    "a loop binds it": (BOTH, "for H in (6, 8): pass"),
    "a function binds it": (BOTH, "def f():\n    global H\n    H = 8\nf()"),
    "not in __all__": (BOTH, "__all__ = ['X']\nH = X = 8"),
    "private": ("from other import *\nfrom seven import *\nH = _H", "__all__ = ['_H']\n_H = 8"),
    "an empty __all__": ("H = 7\nfrom other import *", "__all__ = []\nH = 8"),
    "local settings": ("from other import H", "H = 7\nfrom own import *", {"own.py": "H = len('12345678')"}),
    "a class by a star": (
        "from other import Sizes\nH = Sizes.h",
        "from seven import Sizes\nfrom own import *",
        {"own.py": "class Sizes:\n    h = 8"},
    ),
    "a module is patched": ("import other\nfrom seven import H", "import seven\nseven.H = 8"),
    "by setattr": ("import other\nfrom seven import H", "import seven\nsetattr(seven, 'H', 8)"),
    "another name is patched": ("import other\nfrom seven import H", "import seven\nseven._H = 8"),
    "the patch is not imported": ("from seven import H", "import seven\nseven.H = 8"),
    "the patch is in a main block": (
        "import other\nfrom seven import H",
        "import seven\nif __name__ == '__main__':\n    seven.H = 8",
    ),
    "the patch is imported in turn": (
        "import other\nfrom seven import H",
        "import deep.patch",
        {"deep/patch.py": "import seven\nseven.H = 8"},
    ),
    "a package patches its module": (
        "from package.sizes import H",
        "",
        {"package/__init__.py": "from . import sizes\nsizes.H = 8", "package/sizes.py": "H = 7"},
    ),
    **{
        f"a table: {change}": (
            "from seven import TABLE\nimport other\nH = TABLE['h']",
            f"from seven import TABLE, put\n{change}",
        )
        for change in (
            "TABLE['h'] = 8",
            "TABLE.update(h=8)",
            "put(8)",
            "done = put(8)",
            "TABLE.get('h')",
            "same = TABLE\nsame['h'] = 8",
            "def edit(table):\n    table['h'] = 8\nedit(TABLE)",
        )
    },
    "a class is patched": (
        "from seven import *\nimport other\nH = Sizes.h",
        "from seven import *\nSizes.h = 8",
    ),
    "a number is only passed on": ("import other\nfrom seven import H", "from seven import H\nstr(H)"),
    "a method is patched": (
        "import other\nfrom own import Sizes\nH = Sizes().heads()",
        "from own import Sizes\nSizes.heads = lambda self: 8",
        {"own.py": "class Sizes:\n    def heads(self):\n        return 7"},
    ),
    "a distant function patches it": (
        "import seven, other\nother.reset()\nH = seven.H",
        f"from own import inner\n{LONG}",
        {"own.py": "import seven\ndef inner():\n    seven.H = 8"},
    ),
    **{
        f"sys.path.{change}": (
            f"import sys\nsys.path.{change}\nfrom seven import H",
            "",
            {"newer/seven.py": "H = 8"},
        )
        for change in ("insert(0, 'newer')", "append('newer')", "insert(0, 'elsewhere')")
    },
}


@pytest.mark.parametrize("name", CASES)
def test_an_import_gives_what_cpython_does(project, name):
    imports, other, *more = CASES[name]
    write(project, {"seven.py": SIZES, "other.py": f"{other}\n", **dict(*more)})
    project.write("m.py", f"{imports}\nfrom torch import nn\nnn.MultiheadAttention(512, num_heads=H)\n")
    real = subprocess.check_output([sys.executable, "-Bc", f"{imports}\nprint(H)"])
    assert [one["rule"] for one in project.loud()] == ["uneven-head-split"] * (int(real) == 7)
