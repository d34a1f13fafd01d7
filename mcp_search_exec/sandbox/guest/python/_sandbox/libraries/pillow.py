"""The formats that Pillow was built without, which the host decodes and encodes for it."""

import io
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import IO, Any

from .. import door
from ..held import HeldFile
from ..hooks import after_import, wrap

_FEATURES = ("jpg", "jpg_2000", "libtiff", "webp", "avif", "freetype2")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
# The options of `save` that Pillow's JPEG plugin hands to its encoder, in order.
_JPEG_OPTIONS = (
    *("quality", "progressive", "smooth", "optimize", "keep_rgb", "streamtype", "dpi"),
    *("subsampling", "restart_marker_blocks", "restart_marker_rows", "qtables", "comment"),
    *("extra", "exif"),
)


def ask(name: str, first: object, *arguments: object) -> Any:
    """A host call that fails as Pillow does."""
    try:
        if isinstance(first, HeldFile):
            return first.ask(name, *arguments)
        return door.ask(name, first, *arguments)
    except door.RefusalError as refusal:
        raise OSError(str(refusal)) from None


def unpack(pixels: dict[str, Any]) -> Any:
    from PIL import Image

    image = Image.frombytes(pixels["mode"], tuple(pixels["size"]), pixels["data"])
    if pixels["palette"]:
        image.putpalette(pixels["palette"])
    return image


def _pack(image: Any) -> dict[str, Any]:
    return {"mode": image.mode, "size": image.size, "data": image.tobytes()}


def encode(image: Any, kind: str, **options: object) -> bytes:
    """Quicker than `save` for a large picture, but it keeps none of the picture's `info`."""
    data: bytes = ask("picture_encode", [_pack(image)], kind, options)
    return data


def _whole(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


def _frames(first: Any) -> Iterator[Any]:
    from PIL import ImageSequence

    position = first.tell()
    for image in first, *first.encoderinfo.get("append_images", ()):
        yield from ImageSequence.Iterator(image)
    first.seek(position)


def _saver(kind: str, *, animated: bool = False) -> Callable[..., None]:
    def save(image: Any, file: IO[bytes], _filename: object) -> None:
        from PIL import Image

        options = {
            key: value.tobytes() if isinstance(value, Image.Exif) else value
            for key, value in image.encoderinfo.items()
            if isinstance(value, Image.Exif | bytes | str | int | float | tuple | list | dict)
            and key != "append_images"
        }
        if animated:
            options = {"duration": image.info.get("duration", 0), **options, "save_all": True}
        frames = [
            _pack(frame.convert("RGBA") if frame.mode in ("P", "PA") else frame)
            for frame in (_frames(image) if animated else [image])
        ]
        file.write(ask("picture_encode", frames, kind, options))

    return save


def _register(kind: str, accept: Callable[[bytes], bool], *extensions: str) -> None:
    """Add a format of which the host reads even the header."""
    from PIL import Image, ImageFile

    class HostImageFile(ImageFile.ImageFile):
        format = format_description = kind

        def _open(self) -> None:
            self._data = HeldFile(self.fp.read())
            header = ask("picture_header", self._data)
            self._mode, self._size = header["mode"], tuple(header["size"])
            self.n_frames, self.is_animated = header["frames"], header["frames"] > 1
            self.info.update(header["info"])
            self._frame, self._loaded = 0, -1

        def seek(self, frame: int) -> None:
            if self._seek_check(frame):
                self._frame = frame
                self.load()  # Frames can differ in size.

        def tell(self) -> int:
            return self._frame

        def load(self) -> Any:
            if getattr(self, "_data", None) and self._loaded != self._frame:
                pixels = ask("picture_frame", self._data, self._frame)
                self.im, self._loaded = unpack(pixels).im, self._frame
                self._mode, self._size, self.readonly = self.im.mode, self.im.size, 0
                self.info.update(pixels["info"])
                if self._exclusive_fp and self.fp:
                    self.fp.close()
            return Image.Image.load(self)

        def __reduce_ex__(self, protocol: object) -> Any:
            return Image.Image, (), self.copy().__getstate__()

    Image.register_open(kind, HostImageFile, accept)
    Image.register_extensions(kind, extensions)
    Image.register_mime(kind, f"image/{kind.lower()}")
    Image.register_save(kind, _saver(kind))
    Image.register_save_all(kind, _saver(kind, animated=True))


@after_import("PIL.WebPImagePlugin")
def _add_webp(_plugin: ModuleType) -> None:
    _register("WEBP", lambda head: head[:4] == b"RIFF" and head[8:12] == b"WEBP", ".webp")


@after_import("PIL.AvifImagePlugin")
def _add_avif(_plugin: ModuleType) -> None:
    _register("AVIF", lambda head: head[4:12] in (b"ftypavif", b"ftypavis"), ".avif")


@after_import("PIL.JpegImagePlugin")
def _add_heif(_plugin: ModuleType) -> None:
    """Pillow has no plugin for it, and loads this one before it gives up on any file."""
    from PIL import Image

    def refuse(*_arguments: object) -> None:
        raise OSError("HEIC can be read here, but not written. Save as JPEG, WebP or AVIF.")

    _register(
        "HEIF", lambda head: head[4:8] == b"ftyp" and head[8:12] in _HEIF_BRANDS, ".heic", ".heif"
    )
    Image.SAVE["HEIF"] = Image.SAVE_ALL["HEIF"] = refuse


@after_import("PIL.ImageFile")
def _add_codecs(module: ModuleType) -> None:
    from PIL import Image
    from PIL.ImageFile import PyDecoder, PyEncoder

    class Decoder(PyDecoder):
        _pulls_fd = True

        def draft(self) -> tuple[str | None, int]:
            return None, 1

        def decode(self, _buffer: bytes) -> tuple[int, int]:
            pixels = ask("picture_decode", self.read(), *self.draft())
            if pixels["mode"] != self.mode:
                pixels = _pack(unpack(pixels).convert(self.mode))
            if tuple(pixels["size"]) != (self.state.xsize, self.state.ysize):
                raise OSError("The picture's size is not the one that its header gives.")
            self.set_as_raw(pixels["data"])
            return -1, 0

        def read(self) -> bytes:
            return self.fd.read()

    class JpegDecoder(Decoder):
        def draft(self) -> tuple[str | None, int]:
            return self.mode, self.args[2] if len(self.args) > 2 else 1

        def read(self) -> bytes:
            end_marker = b"\xff\xd9" if module.LOAD_TRUNCATED_IMAGES else b""
            return self.fd.read() + end_marker

    class JpegEncoder(PyEncoder):
        _pushes_fd = True

        def encode(self, _size: int) -> tuple[int, int, bytes]:
            options = dict(zip(_JPEG_OPTIONS, self.args[1:], strict=True))
            data = encode(Image.Image()._new(self.im), "JPEG", **options)
            return len(data), 0, data

    Image.register_decoder("jpeg", JpegDecoder)
    Image.register_decoder("jpeg2k", Decoder)
    Image.register_encoder("jpeg", JpegEncoder)


@after_import("PIL.Jpeg2KImagePlugin")
def _add_jpeg_2000(plugin: Any) -> None:
    """A PDF holds a transparent picture in this format."""
    plugin._save = _saver("JPEG2000")
    plugin.Image.register_save("JPEG2000", plugin._save)


@after_import("PIL.TiffImagePlugin")
def _add_tiff_compression(plugin: ModuleType) -> None:
    @wrap(plugin.TiffImageFile, "_load_libtiff")
    def load_on_host(_load: Callable[..., Any], image: Any) -> Any:
        if "_held" not in vars(image):
            image._held = HeldFile(_whole(image.fp))
        image.im = unpack(ask("picture_frame", image._held, image.tell())).im
        image.tile, image.readonly = [], 0
        orientation = plugin.ExifTags.Base.Orientation  # which the host has applied
        image.getexif().pop(orientation, None)
        image.tag_v2.pop(orientation, None)
        return plugin.Image.Image.load(image)

    @wrap(plugin, "_save")
    def compress_on_host(save: Callable[..., None], image: Any, file: IO[bytes], name: str) -> None:
        given = image.encoderinfo
        compression = given.get("compression", image.info.get("compression"))
        if not isinstance(compression, str) or compression == "raw":
            return save(image, file, name)
        options = {key: given[key] for key in ("quality", "strip_size") if key in given}
        image.encoderinfo = {key: given[key] for key in given.keys() - options.keys()}
        image.encoderinfo["compression"] = "raw"
        try:
            save(image, plain := io.BytesIO(), name)
        finally:
            image.encoderinfo = given
        file.write(ask("tiff_compress", plain.getvalue(), {**options, "compression": compression}))
        return None

    plugin.Image.register_save("TIFF", plugin._save)


@after_import("PIL.PdfParser")
def _read_without_mmap(module: ModuleType) -> None:
    module.PdfParser.get_buf_from_file = staticmethod(
        lambda file: _whole(file) if file.readable() else b""
    )


@after_import("PIL.features")
def _report_features(features: ModuleType) -> None:
    for name in "check_module", "check_codec":
        wrap(features, name)(lambda check, feature: feature in _FEATURES or check(feature))
