"""Making a picture fit to send to a model. This blocks, so call it from a thread."""

import io
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

MEDIA_TYPE = "image/jpeg"
LONGEST_SIDE = 1568
"""Models scale anything larger down themselves."""
MOST_PIXELS = 64_900_000
"""A phone's "64 megapixels" are 9248 by 6936, which is a little more."""
_WIDEST_INPUT = 65_500
# Named, because Pillow hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "HEIF", "AVIF")
_TOO_LARGE = f"is too large to open (over {MOST_PIXELS // 10**6} megapixels). Send a smaller one"
_one_at_a_time = threading.Lock()


class BadPicture(Exception):
    """A picture cannot be used. The text follows the file's name, and says what to do."""


def prepared(data: bytes) -> bytes:
    """An upright JPEG of modest size, with no metadata."""
    import PIL.Image
    import pillow_heif

    with _one_at_a_time:  # Each may take hundreds of megabytes while it is open.
        pillow_heif.register_heif_opener()
        PIL.Image.init()
        formats = [name for name in _FORMATS if name in PIL.Image.OPEN]
        try:
            with PIL.Image.open(io.BytesIO(data), formats=formats) as image:
                # Only the header has been read so far.
                if image.width * image.height > MOST_PIXELS or max(image.size) > _WIDEST_INPUT:
                    raise BadPicture(_TOO_LARGE)
                return _as_jpeg(_reduced(image))
        except PIL.Image.DecompressionBombError:
            raise BadPicture(_TOO_LARGE) from None
        except BadPicture:
            raise
        except Exception:  # Decoders raise nearly anything for a damaged file.
            raise BadPicture("is damaged, or is not a picture. Send it again as a photo") from None


def _reduced(image: "Image") -> "Image":
    from PIL import ImageOps

    image.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
    image.load()
    if image.mode.startswith("I;16"):  # Converting alone would clip nearly all of it to white.
        image = image.convert("I").point(lambda level: level / 256)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return ImageOps.exif_transpose(image)


def _as_jpeg(image: "Image") -> bytes:
    import PIL.Image

    # A new image has none of the old one's location, comments or profile.
    page = PIL.Image.new("RGB", image.size, "white")
    page.paste(image, mask=image if image.mode == "RGBA" else None)
    output = io.BytesIO()
    page.save(output, "JPEG", quality=88)
    return output.getvalue()
