"""`aurart looks`."""

from pathlib import Path

import click
from PIL import Image

from auramask_rt.cli import options
from auramask_rt.cli.terminal import echo, printable
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.looks import LOOKS
from auramask_rt.runtime.looks.sheet import draw_sheet
from auramask_rt.runtime.media.headers import FORMATS
from auramask_rt.runtime.media.photo import Photo, read_photo
from auramask_rt.runtime.media.saving import write_photo


@click.command()
@click.argument("photo", required=False, type=options.FILE)
@click.option("-o", "--output", type=options.PATH, help="The sheet to write.  [default: NAME-looks.jpg, here]")
def looks(photo: Path | None, output: Path | None) -> None:
    """List the looks, or draw PHOTO under each of them."""
    if photo is None:
        echo("\n".join(LOOKS))
        return
    output = output or Path(f"{photo.stem}-looks.jpg")
    if output.exists():
        raise AurartError(f"{output}: exists already. Move it, or choose another name with -o.")
    file_format = Image.registered_extensions().get(output.suffix.lower(), "")
    if file_format not in FORMATS:
        raise AurartError(f"{output}: the name must end in a photo's extension, such as .jpg or .png")
    write_photo(Photo(draw_sheet(read_photo(photo).pixels), file_format), output)
    echo(f"Wrote {printable(output)}. It shows the looks alone: its faces are NOT protected.")
