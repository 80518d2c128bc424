from pathlib import Path

from rlmonitor.stack.dashboards.files import generate

if __name__ == "__main__":
    for name, text in generate().items():
        (Path(__file__).parents[1] / "assets" / "dashboards" / name).write_text(text, encoding="utf-8")
