"""Files that ship with the package. Each model has a card beside it."""

from pathlib import Path

FOLDER = Path(__file__).parent
MODELS = FOLDER / "models"
