"""The files and commands of docs/tutorial.md, as typed but at a small budget."""

import re
import shlex
import shutil
import subprocess

import pytest

from common import REPOSITORY, forget_plugins, table
from raven_platform.workspace.workspace import Workspace

PAGE = (REPOSITORY / "docs/tutorial.md").read_text()
SMALL = ["data.count=50", "train.steps=5", "train.batch_size=4", "train.validations=1"]


def blocks():
    """Yield each block's kind and text, and the last file that the prose before it names."""
    for prose, kind, text in re.findall(r"(.*?)```(\w+)\n(.*?)```", PAGE, re.S):
        yield kind, text, ["", *re.findall(r"`(\w+\.(?:py|yaml|tex))`", prose)][-1]


@pytest.mark.slow
def test_the_tutorial_leads_to_a_paper(platform, tmp_path, undrawn):
    for kind, text, name in blocks():
        if kind in ("python", "yaml", "latex"):
            for folder in tmp_path.glob("paper/compare-*"):
                text = text.replace("compare-1a2b3c4d", folder.name)
            (tmp_path / name).write_text(text)
        for line in text.splitlines() if kind == "sh" else ():
            program, *words = shlex.split(line)
            if program == "platform":
                if words[0] in ("train", "sweep", "ablate"):
                    words += [word for each in SMALL for word in ("--set", each)]
                if words[0] in ("sweep", "ablate"):
                    words += ["--executor", "inline"]
                status, output = platform(*words)
                assert status == 0, output
            elif shutil.which(program):
                subprocess.run(line, shell=True, check=True, stdin=subprocess.DEVNULL)
                assert "undefined" not in (tmp_path / "paper.log").read_text()
    forget_plugins()

    (ablation,) = tmp_path.glob("paper/compare-*/ablation.tex")
    assert "SharedRules (ours)" in ablation.read_text()
    tested = table(Workspace.existing("workspace"), "evaluations").query("split == 'test'")
    assert len(tested) == tested.run_id.nunique() == 3 * 3
