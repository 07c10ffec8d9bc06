"""sort.py PAGE TABLE HEADING WORD: prints the table's first column in Chromium, as it is, after
each of three clicks on the heading, when filtered by the word, and without scripts."""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright


def main(file: str, table: str, heading: str, word: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, plain = (browser.new_page(java_script_enabled=it) for it in (True, False))
        for each in page, plain:
            each.goto(Path(file).resolve().as_uri())
        first = f"#{table} tbody tr:visible td:first-child"
        seen = [page.locator(first).all_inner_texts()]
        for _ in range(3):
            page.locator(f"#{table}").get_by_role("button", name=heading).click()
            seen.append(page.locator(first).all_inner_texts())
        page.locator(f"#{table} input").fill(word)
        seen += [each.locator(first).all_inner_texts() for each in (page, plain)]
        print(json.dumps(["".join(column) for column in seen]))


if __name__ == "__main__":
    main(*sys.argv[1:])
