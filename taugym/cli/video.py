"""`taugym video`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from taugym.cli.arguments import (
    FOV,
    PERCEPTIONS,
    Intrinsics,
    Model,
    OutFolder,
    Overwrite,
    parse_intrinsics,
)
from taugym.io.files import fresh_name


def video(
    source: Annotated[Path, typer.Argument(help="A video, or a folder of frames.")],
    speed: Annotated[float, typer.Option(help="How fast the camera moves forward, in m/s.")],
    fov: Annotated[float | None, FOV] = None,
    intrinsics: Intrinsics = None,
    perception: Annotated[str, typer.Option(help=PERCEPTIONS)] = "fused",
    model: Model = None,
    fps: Annotated[float | None, typer.Option(help="Needed for a folder.")] = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    """Estimate τ in your own video, and write an overlay and a CSV."""
    from taugym.tools.footage_tau import annotate

    if fov is None and intrinsics is None:
        raise typer.BadParameter("give the camera's --fov or --intrinsics")
    out = out or fresh_name("video")
    how: Any = {"fps": fps, "model": model, "intrinsics": parse_intrinsics(intrinsics)}
    annotate(source, out, perception, fov, speed, overwrite=overwrite, **how)
    print(f"Overlay: {out / 'overlay.mp4'}\nTable: {out / 'tau.csv'}")
