"""Making pictures, sending them, and looking at what arrived."""

import io

import pillow_heif
from PIL import Image

from tests.support.platform import Upload


def encoded(image, kind, **options):
    pillow_heif.register_heif_opener()
    image.save(output := io.BytesIO(), kind, **options)
    return output.getvalue()


def picture(colour="red", kind="JPEG"):
    return encoded(Image.new("RGB", (64, 48), colour), kind)


def opened(data):
    return Image.open(io.BytesIO(data))


def colour_of(data, at=(0, 0)):
    return tuple(round(level / 255) for level in opened(data).getpixel(at))


async def show(person, data, caption="", expecting=""):
    return await person.says(caption, expecting, uploads=[Upload("photo.jpg", "image/jpeg", data)])
