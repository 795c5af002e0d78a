#include "cli/inputs/pictures.h"

#include <stb/stb_image.h>
#include <tiffio.h>
#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <memory>

#include "cli/inputs/byte_stream.h"
#include "core/fail.h"
#include "forerun/tensor/arithmetic.h"
#include "io/bitmap.h"
#include "io/bytes.h"

namespace forerun::cli {
namespace {

using Bytes = std::span<const std::byte>;

const uint8_t* first_byte(Bytes file) { return reinterpret_cast<const uint8_t*>(file.data()); }

io::Bitmap decode_webp(Bytes file) {
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(first_byte(file), file.size(), &features) != VP8_STATUS_OK) {
    misuse("the WebP is truncated or damaged");
  }
  if (features.has_animation != 0) misuse("the WebP is an animation, expected one picture");
  io::Bitmap bitmap{io::allocate_pixels(DType::uint8, features.height, features.width)};
  const std::span samples = bitmap.pixels.values<uint8_t>();
  if (!WebPDecodeRGBAInto(first_byte(file), file.size(), samples.data(), samples.size(),
                          features.width * 4)) {
    misuse("the WebP is truncated or damaged");
  }
  const WebPData data{first_byte(file), file.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data),
                                                                    WebPDemuxDelete);
  if (WebPChunkIterator exif; WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) != 0) {
    bitmap.orientation =
        io::exif_orientation(std::as_bytes(std::span(exif.chunk.bytes, exif.chunk.size)));
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return bitmap;
}

io::Bitmap decode_bmp(Bytes file) {
  // stb_image takes the missing part of a file for black, so the size in the header is checked.
  uint32_t stated_size = 0;
  std::memcpy(&stated_size, &file[2], sizeof stated_size);
  if (stated_size > file.size()) misuse("the BMP is truncated");
  const int size = static_cast<int>(std::min<size_t>(file.size(), INT_MAX));
  int width = 0, height = 0;
  if (stbi_info_from_memory(first_byte(file), size, &width, &height, nullptr) == 0) {
    misuse("the BMP is damaged, or compressed by run lengths");
  }
  const io::Bitmap bitmap{io::allocate_pixels(DType::uint8, std::abs(int64_t{height}), width)};
  const std::unique_ptr<uint8_t, void (*)(void*)> samples(
      stbi_load_from_memory(first_byte(file), size, &width, &height, nullptr, 4), stbi_image_free);
  if (!samples || bitmap.pixels.count() != int64_t{4} * width * height)
    misuse("the BMP is damaged");
  std::memcpy(bitmap.pixels.data(), samples.get(), bitmap.pixels.byte_count());
  return bitmap;
}

class TiffReader {
 public:
  explicit TiffReader(Bytes file) : stream_{file} {
    TIFFSetErrorHandler(nullptr);
    TIFFSetWarningHandler(nullptr);
    const auto refuse_writing = [](void*, void*, tmsize_t) { return tmsize_t{0}; };
    tiff_.reset(TIFFClientOpen(
        "picture", "rm", &stream_, ByteStream::read, refuse_writing, ByteStream::seek,
        [](void*) { return 0; }, ByteStream::size, nullptr, nullptr));
    if (!tiff_) misuse("the TIFF is truncated or damaged");
  }

  io::Bitmap decode() const {
    if (TIFFLastDirectory(tiff_.get()) == 0) misuse("the TIFF has several pages, expected one");
    const auto bits = field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
    if (bits > 16 || field<uint16_t>(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT) {
      misuse("the TIFF holds signed, 32-bit or floating-point samples; save them as a .npy");
    }
    const auto colours = field<uint16_t>(TIFFTAG_PHOTOMETRIC);
    const auto channels = field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    // libtiff's general reader cuts samples to 8 bits, and multiplies colours by their alpha.
    const bool plain = (bits == 8 || bits == 16) &&
                       field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG &&
                       ((colours == PHOTOMETRIC_MINISBLACK && channels == 1) ||
                        (colours == PHOTOMETRIC_RGB && (channels == 3 || channels == 4)));
    io::Bitmap bitmap{io::allocate_pixels(plain && bits == 16 ? DType::uint16 : DType::uint8,
                                          field<uint32_t>(TIFFTAG_IMAGELENGTH),
                                          field<uint32_t>(TIFFTAG_IMAGEWIDTH)),
                      field<uint16_t>(TIFFTAG_ORIENTATION)};
    const int64_t height = bitmap.pixels.shape()[0], width = bitmap.pixels.shape()[1];
    if (plain) {
      bitmap.pixels = Tensor(bitmap.pixels.dtype(), {height, width, channels});
      read_blocks(bitmap.pixels);
    } else if (bits == 16) {
      misuse("the TIFF has 16 bits, and is neither plain grey nor interleaved RGB");
    } else {
      // Asked for the file's own orientation, libtiff leaves the pixels as they are stored.
      check(TIFFReadRGBAImageOriented(tiff_.get(), width, height,
                                      static_cast<uint32_t*>(bitmap.pixels.data()),
                                      bitmap.orientation, 1) != 0);
    }
    return bitmap;
  }

 private:
  static void check(bool succeeded) {
    if (!succeeded) misuse("the TIFF is truncated or damaged, or of a kind that libtiff lacks");
  }

  template <class T>
  T field(uint32_t tag) const {
    T value = 0;
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  // A strip is a tile as wide as the picture.
  void read_blocks(const Tensor& pixels) const {
    TIFF* tiff = tiff_.get();
    const int64_t height = pixels.shape()[0], width = pixels.shape()[1];
    const bool tiled = TIFFIsTiled(tiff) != 0;
    const int64_t rows = tiled ? field<uint32_t>(TIFFTAG_TILELENGTH)
                               : std::min<int64_t>(field<uint32_t>(TIFFTAG_ROWSPERSTRIP), height);
    const int64_t columns = tiled ? field<uint32_t>(TIFFTAG_TILEWIDTH) : width;
    check(rows > 0 && columns > 0);
    const Tensor block =
        io::allocate_pixels(pixels.dtype(), rows, columns).view({rows, columns, pixels.shape()[2]});
    uint32_t index = 0;
    for (int64_t top = 0; top < height; top += rows) {
      for (int64_t left = 0; left < width; left += columns) {
        const int64_t bottom = std::min(top + rows, height),
                      right = std::min(left + columns, width);
        const auto size = static_cast<tmsize_t>(block.batch(0, bottom - top).byte_count());
        check((tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, index++, block.data(),
                                                                   size) == size);
        pixels.slice(0, top, bottom)
            .slice(1, left, right)
            .fill(block.batch(0, bottom - top).slice(1, 0, right - left));
      }
    }
  }

  ByteStream stream_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

io::Bitmap decode_tiff(Bytes file) { return TiffReader(file).decode(); }

using Decoder = io::Bitmap (*)(Bytes);

Decoder decoder_for(Bytes file) {
  using namespace std::string_view_literals;
  const std::string_view text = as_text(file);
  if (text.size() < 18) return nullptr;
  if (text.starts_with("RIFF") && text.substr(8, 4) == "WEBP") return decode_webp;
  // The zeros, of the size of the second header, tell a BMP from a table that starts with "BMI".
  if (text.starts_with("BM") && text.substr(15, 3) == "\0\0\0"sv) return decode_bmp;
  for (const std::string_view mark : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (text.starts_with(mark)) return decode_tiff;
  }
  return nullptr;
}

}  // namespace

bool starts_as_picture(Bytes file) {
  return io::is_png(file) || io::is_jpeg(file) || decoder_for(file) != nullptr;
}

Tensor read_picture(Bytes file, const TensorInfo& input, const PictureOptions& options) {
  const Decoder decode = decoder_for(file);
  return decode ? picture_input(io::upright(decode(file)), input, options)
                : load_picture(file, input, options);
}

}  // namespace forerun::cli
