"""save_page.py HOST FOLDER: saves an issue of a fresh Gitea as https://HOST would serve it."""

import shutil
import sys
from pathlib import Path

import requests
from harness.content import FIRST
from harness.gitea import Gitea

host, folder = sys.argv[1], Path(sys.argv[2])
with Gitea("", FIRST) as gitea, requests.Session() as client:
    client.trust_env = False
    page = client.get(f"{gitea.origin}/{gitea.repository}/issues/1")
    page.raise_for_status()
    gitea.run(gitea.folder / "gitea", "embedded", "extract", "--destination", gitea.folder,
              "public/assets/**")
    shutil.copytree(gitea.folder / "public", folder)
    text = page.text
    for slashes in ("//", r"\/\/"):
        text = text.replace(gitea.origin.replace("//", slashes), f"https:{slashes}{host}")
    (folder / "issue.html").write_text(text)
