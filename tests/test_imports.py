import ast
import inspect
import os
import socket
import subprocess
import sys

from support import ROOT

import workbench

# A module may import its own layer and those before it.
LAYERS = [
    "errors processes progress files cache display tables transcripts settings",
    "text scoring language",
    "corpus",
    "decoding",
    "acoustic",
    "model run",
    "training recognition reports",
    "pipeline",
    "cli __init__ __main__",
]


def test_imports_point_one_way():
    layer = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
    upward = []
    for file in (ROOT / "workbench").rglob("*.py"):
        own = file.relative_to(ROOT / "workbench").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("workbench."):
                upward += [(file.name, node.module)] * (layer[node.module.split(".")[1]] > layer[own])
    assert not upward


def test_help_loads_nothing_heavy():
    code = "import sys, workbench.cli as c; c.build_parser(); print({'torch', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_notebooks_can_show_every_public_signature():
    # A type that is imported for checking only would raise NameError.
    public = [getattr(workbench, name) for name in workbench.__all__]
    methods = [method for one in public if inspect.isclass(one) for method in vars(one).values()]
    assert [inspect.signature(one) for one in public + methods if inspect.isfunction(one)]


def test_the_hub_can_be_reached_with_an_endless_timeout():
    code = "import sys, workbench, huggingface_hub as hub; hub.get_hf_file_metadata(sys.argv[1])"
    with socket.create_server(("127.0.0.1", 0)) as server:
        line = [sys.executable, "-c", code, f"http://127.0.0.1:{server.getsockname()[1]}/file"]
        with subprocess.Popen(line, env=os.environ | {"HF_HUB_ETAG_TIMEOUT": "1500000000"}) as client:
            server.settimeout(60)
            request = server.accept()[0].recv(10)
            client.kill()
    assert request == b"HEAD /file"
