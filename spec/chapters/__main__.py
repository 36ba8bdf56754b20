from chapters import FOLDER, rendered
from chapters.openapi import openapi

for chapter, text in rendered().items():
    (FOLDER / f"{chapter}.md").write_text(text, encoding="utf-8")
(FOLDER / "openapi.json").write_text(openapi(), encoding="utf-8")
