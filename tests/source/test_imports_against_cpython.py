"""A head count that comes through imports is refused exactly when CPython makes it 7."""

import subprocess
import sys

import pytest
from source_cases import write

SIZES = "H = _H = 7\nTABLE = {'h': 7}\nclass Sizes:\n    h = 7\ndef put(n):\n    TABLE['h'] = n\n"
BOTH = "from seven import *\nfrom other import *"
LONG = "def reset():\n" + "    a = 1\n" * 5 + "    inner()"
REGISTRY = """
TABLE = {}
def register(name):
    def add(function):
        TABLE[name] = function
        return function
    return add
@register('small')
def seven():
    return 7
"""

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
    "a helper is patched": (
        "import other\nfrom own import heads\nH = heads()",
        "import helper\nhelper.pick = lambda a, b: b",
        {
            "helper.py": "def pick(a, b):\n    return a",
            "own.py": "import helper\ndef heads():\n    return helper.pick(7, 8)",
        },
    ),
    "the patch is imported by name": (
        "import importlib\nimportlib.import_module('oth' + 'er')\nfrom seven import H",
        "import seven\nseven.H = 8",
    ),
    **{
        f"a registry gets {key}": (
            "from own import TABLE\nimport other\nH = TABLE['small']()",
            f"from own import register\n@register('{key}')\ndef eight():\n    return 8",
            {"own.py": REGISTRY},
        )
        for key in ("small", "large")
    },
    **{
        f"the program sets {name}": (
            f"import os\nos.environ['{name}'] = '8'\nfrom other import H",
            "import os\nH = int(os.environ.get('HEADS', 7))",
        )
        for name in ("HEADS", "DEVICES")
    },
    "a module sets a variable": (
        "import os, other\nH = int(os.getenv('HEADS', 7))",
        "import os\nos.environ.setdefault('HEADS', '8')",
    ),
    **{
        f"a copy before the change: {copy}": (
            "import other, own\nown.TABLE['h'] = own.H = 7\nH = other.heads()",
            copy,
            {"own.py": "H = 8\nTABLE = {'h': 8}"},
        )
        for copy in (
            "from own import TABLE\nH = TABLE['h']\ndef heads():\n    return H",
            "from own import TABLE\ndef heads():\n    return TABLE['h']",
            "from own import TABLE\ndef heads(h=TABLE['h']):\n    return h",
            "from own import TABLE\nclass Sizes:\n    h = TABLE['h']\ndef heads():\n    return Sizes.h",
            "from own import H\ndef heads():\n    return H",
        )
    },
    "a name is passed on before the change": (
        "import other, own\nown.H = 7\nH = other.H",
        "from own import H",
        {"own.py": "H = 8"},
    ),
    **{
        f"a class reads {old} before it becomes {new}": (
            "from other import Sizes\nH = Sizes.h",
            f"N = {old}\nclass Sizes:\n    h = N\nN = {new}",
        )
        for old, new in ((8, 7), (7, 7))
    },
    "a class body changes a table": (
        "from other import TABLE\nH = TABLE['h']",
        "TABLE = {'h': 7}\nclass Large:\n    TABLE['h'] = 8",
    ),
    "a circular import": (
        "import own\nfrom other import H",
        "from own import H",
        {"own.py": "H = 8\nimport other\nH = 7"},
    ),
    "a chain of stars replaces a name": (
        "from seven import H\nfrom other import *",
        "from own import *",
        {"own.py": "H = 8"},
    ),
    "by setattr in a loop": (
        "import other\nfrom seven import H",
        "import seven\nfor key, value in {'H': 8}.items():\n    setattr(seven, key, value)",
    ),
    **{
        f"a nested table gets {key}": (
            "from own import TABLE\nimport other\nH = TABLE['model']['h']",
            f"from own import TABLE\nTABLE['model']['{key}'] = 8",
            {"own.py": "TABLE = {'model': {'h': 7}}"},
        )
        for key in ("h", "depth")
    },
    "mock": ("import seven\nfrom unittest import mock\nmock.patch('seven.H', 8).start()\nH = seven.H", ""),
    "a module replaces itself": (
        "from other import H",
        "import sys, own\nH = 7\nsys.modules[__name__] = own",
        {"own.py": "H = 8"},
    ),
    "a package answers for its module": (
        "import package\nH = package.sizes.H",
        "H = 8",
        {
            "package/__init__.py": "import other\ndef __getattr__(name):\n    return other",
            "package/sizes.py": "H = 7",
        },
    ),
    "an imported main block": ("from other import H", "H = 7\nif __name__ == '__main__':\n    H = 8"),
    "a module's own name": (
        "from package.sizes import H",
        "",
        {"package/__init__.py": "", "package/sizes.py": "H = 7\nif __name__ != 'sizes':\n    H = 8"},
    ),
    "a built-in module": ("from _ast import PyCF_ONLY_AST as H", "", {"_ast.py": "PyCF_ONLY_AST = 7"}),
    "a package's module with a standard name": (
        "from package.sizes import H",
        "",
        {
            "package/__init__.py": "",
            "package/sizes.py": "from signal import SIGFPE\nH = int(SIGFPE)",
            "package/signal.py": "SIGFPE = 7",
        },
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


@pytest.mark.parametrize("is_patched", [True, False])
def test_a_patch_counts_for_a_config_of_transformers(project, is_patched):
    code = "from seven import H\nfrom transformers import LlamaConfig\n"
    code += "LlamaConfig(hidden_size=512, num_attention_heads=8, num_key_value_heads=H)\n"
    patch = "import seven\nseven.H = 8\n" * is_patched
    write(project, {"seven.py": SIZES, "other.py": patch, "m.py": f"import other\n{code}"})
    assert [one["path"] for one in project.loud()] == ["m.py"] * (not is_patched)


@pytest.mark.parametrize("is_patched", [True, False])
def test_a_patch_counts_for_the_code_that_loads_a_recipe(project, is_patched):
    code = """import other, sizes
from torch import nn
class Block(nn.Module):
    def __init__(self, d_model, n_head):
        super().__init__()
        self.attention = nn.MultiheadAttention(d_model + sizes.EXTRA, n_head)
"""
    files = {
        "sizes.py": "EXTRA = 4\n",
        "other.py": "import sizes\nsizes.EXTRA = 8\n" * is_patched,
        "block.py": code,
        "block.yaml": "_target_: block.Block\nd_model: 512\nn_head: 8\n",
    }
    write(project, files)
    assert [one["path"] for one in project.loud()] == ["block.yaml"] * (not is_patched)
