// libpng and libjpeg report an error by a call that must not return. Ours throws, and unwinds
// through their frames, which every ABI that Forerun runs on allows.
#include "io/bitmap.h"

// jpeglib.h needs <cstdio> before it.
#include <cstdio>
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on
#include <libexif/exif-data.h>
#include <png.h>

#include <cstring>
#include <string>

#include "core/fail.h"
#include "core/sizes.h"
#include "io/bytes.h"

namespace forerun::io {
namespace {

constexpr int64_t most_pixels = int64_t{1} << 28;
constexpr std::string_view exif_mark("Exif\0\0", 6);

uint8_t* row_of(const Tensor& pixels, size_t row) {
  return static_cast<uint8_t*>(pixels.data()) + row * pixels.strides()[0] * size_of(pixels.dtype());
}

struct PngReader {
  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, const char* cause) { misuse("the PNG is damaged: {}", cause); },
      [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);

  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }
};

void read_png_bytes(png_structp png, png_bytep into, size_t count) {
  auto& rest = *static_cast<std::span<const std::byte>*>(png_get_io_ptr(png));
  if (count > rest.size()) misuse("the PNG is truncated");
  std::memcpy(into, rest.data(), count);
  rest = rest.subspan(count);
}

struct JpegReader {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct jpeg{};

  JpegReader() {
    jpeg.err = jpeg_std_error(&errors);
    errors.error_exit = refuse;
    // libjpeg only warns of a truncated file, and fills the rest with grey.
    errors.emit_message = [](j_common_ptr reader, int /*level*/) {
      if (reader->err->msg_code == JWRN_JPEG_EOF) refuse(reader);
    };
    jpeg_create_decompress(&jpeg);
  }
  ~JpegReader() { jpeg_destroy_decompress(&jpeg); }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;

  static void refuse(j_common_ptr reader) {
    std::string cause(JMSG_LENGTH_MAX, '\0');
    reader->err->format_message(reader, cause.data());
    misuse("the JPEG is truncated or damaged: {}", cause.c_str());
  }
};

// XMP shares the segment's number with EXIF, and either may come first.
int orientation_of(const jpeg_decompress_struct& jpeg) {
  for (jpeg_saved_marker_ptr segment = jpeg.marker_list; segment; segment = segment->next) {
    const std::span content = std::as_bytes(std::span(segment->data, segment->data_length));
    if (as_text(content).starts_with(exif_mark)) return exif_orientation(content);
  }
  return 1;
}

// JPEG files store inks inverted, so that 255 is no ink.
void inks_to_light(std::span<uint8_t> samples) {
  for (size_t at = 0; at < samples.size(); at += 4) {
    for (size_t ink = at; ink < at + 3; ++ink) {
      samples[ink] = (samples[ink] * samples[at + 3] + 127) / 255;
    }
    samples[at + 3] = 255;
  }
}

}  // namespace

Tensor allocate_pixels(DType dtype, int64_t height, int64_t width) {
  if (checked_multiply(height, width) > most_pixels) {
    fail(Error::Kind::limit, "the picture has {} by {} pixels, and the most is {} in all", width,
         height, most_pixels);
  }
  return {dtype, {height, width, 4}};
}

int exif_orientation(std::span<const std::byte> exif) {
  std::string segment(as_text(exif));
  if (!segment.starts_with(exif_mark)) segment.insert(0, exif_mark);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const uint8_t*>(segment.data()), segment.size()),
      exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (!entry || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

Tensor upright(const Bitmap& bitmap) {
  Shape shape = bitmap.pixels.shape();
  Strides strides = bitmap.pixels.strides();
  if (bitmap.orientation >= 5) {
    std::swap(shape[0], shape[1]);
    std::swap(strides[0], strides[1]);
  }
  int64_t offset = 0;
  const auto mirror = [&](int axis) {
    offset += (shape[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  };
  const int turn = (bitmap.orientation - 1) % 4;
  if (turn == 1 || turn == 2) mirror(1);
  if (turn == 2 || turn == 3) mirror(0);
  return bitmap.pixels.view(shape, strides, offset);
}

bool is_png(std::span<const std::byte> file) {
  return file.size() >= 4 && std::memcmp(file.data(), "\x89PNG", 4) == 0;
}

bool is_jpeg(std::span<const std::byte> file) {
  return file.size() >= 3 && std::memcmp(file.data(), "\xff\xd8\xff", 3) == 0;
}

Bitmap decode_png(std::span<const std::byte> file) {
  const PngReader reader;
  const auto [png, info] = std::pair(reader.png, reader.info);
  png_set_read_fn(png, &file, read_png_bytes);
  png_read_info(png, info);
  png_set_expand(png);
  png_set_gray_to_rgb(png);
  png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
  png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  const uint32_t height = png_get_image_height(png, info);
  Bitmap bitmap{allocate_pixels(png_get_bit_depth(png, info) == 16 ? DType::uint16 : DType::uint8,
                                height, png_get_image_width(png, info))};
  for (int pass = 0; pass < passes; ++pass) {
    for (size_t row = 0; row < height; ++row)
      png_read_row(png, row_of(bitmap.pixels, row), nullptr);
  }
  png_read_end(png, info);

  png_bytep exif = nullptr;
  if (png_uint_32 size = 0; png_get_eXIf_1(png, info, &size, &exif) != 0) {
    bitmap.orientation = exif_orientation(std::as_bytes(std::span(exif, size)));
  }
  return bitmap;
}

Bitmap decode_jpeg(std::span<const std::byte> file) {
  JpegReader reader;
  jpeg_decompress_struct& jpeg = reader.jpeg;
  jpeg_mem_src(&jpeg, reinterpret_cast<const uint8_t*>(file.data()), file.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(&jpeg, TRUE);
  Bitmap bitmap{allocate_pixels(DType::uint8, jpeg.image_height, jpeg.image_width),
                orientation_of(jpeg)};

  const bool has_inks = jpeg.out_color_space == JCS_CMYK;
  if (!has_inks) jpeg.out_color_space = JCS_EXT_RGBA;
  jpeg_start_decompress(&jpeg);
  while (jpeg.output_scanline < jpeg.output_height) {
    uint8_t* row = row_of(bitmap.pixels, jpeg.output_scanline);
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  if (has_inks) inks_to_light(bitmap.pixels.values<uint8_t>());
  return bitmap;
}

}  // namespace forerun::io
