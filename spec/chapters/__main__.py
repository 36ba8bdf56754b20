from chapters import FOLDER, rendered

for chapter, text in rendered().items():
    (FOLDER / f"{chapter}.md").write_text(text, encoding="utf-8")
