"""Install whyrec outside the checkout, from its wheel and from a git URL, and try its demo and its library."""

import json
import os
import re
import shlex
import subprocess
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

ROOT = Path(__file__).resolve().parents[1]
UV = Path(sys.executable).with_name("uv")
PATIENCE = 600


def install(requirement, folder):
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    options = [
        "--quiet",
        "--compile-bytecode",
        "--python",
        folder / "bin" / "python",
        "--constraint",
        ROOT / "constraints.txt",
    ]
    subprocess.run([UV, "pip", "install", *options, requirement], check=True, cwd=folder)


def check_demo(folder):
    """Send the request that the demo prints, and fetch a page and a script that the package must hold."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("WHYREC_", "PYTHON"))}
    environment["WHYREC_HOME"] = str(folder / "home")
    command = [folder / "bin" / "whyrec", "demo", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        watchdog = threading.Timer(PATIENCE, demo.terminate)
        watchdog.start()
        try:
            words = shlex.split(next(line for line in demo.stdout if line.strip().startswith("curl ")))
            url = next(word for word in words if word.startswith("http"))
            fetch = build_opener(ProxyHandler({})).open
            answer = json.load(fetch(Request(url, headers=dict([words[words.index("-H") + 1].split(": ")]))))
            assert answer["recommendations"][0]["source"] == "rule", answer
            origin = url.partition("/recommend")[0]
            for page in "/", "/docs":
                asset = re.search(r'(?:src|href)="\.?/?([^"]+\.css[^"]*)"', fetch(origin + page).read().decode())[1]
                assert fetch(f"{origin}/{asset}").read()
        finally:
            watchdog.cancel()
            demo.terminate()
    assert demo.returncode == 0, demo.returncode


def check_library(folder):
    """In a project that has a package `app` of its own."""
    (folder / "app").mkdir()
    (folder / "app" / "__init__.py").touch()
    (folder / "log.csv").write_text("order,item\n1,cups\n1,saucers\n2,cups\n2,saucers\n3,tea\n")
    program = (
        "import app, whyrec; whyrec.fit('log.csv').save('model'); "
        "print(whyrec.load('model').explain('saucers', ['cups']).text)"
    )
    said = subprocess.check_output([folder / "bin" / "python", "-c", program], cwd=folder, text=True)
    assert "with cups, 2 also had saucers" in said, said


def main(sources):
    with TemporaryDirectory() as name:
        scratch = Path(name)
        subprocess.run([UV, "build", "--quiet", "--out-dir", scratch, ROOT], check=True)
        requirements = {"wheel": next(scratch.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}
        for source in sources or requirements:
            install(requirements[source], scratch / source)
            check_demo(scratch / source)
            check_library(scratch / source)
            print(f"Installed from {source}: the demo serves, and the library explains.")


if __name__ == "__main__":
    main(sys.argv[1:])
