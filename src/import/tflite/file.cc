#include "import/tflite/file.h"

#include <algorithm>

namespace forerun::import::tflite {

File::File(std::span<const std::byte> bytes) : bytes_(bytes) {
  // In a file past a flatbuffer's largest size, the rest is buffers.
  const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), size);
  if (!schema::VerifyModelBuffer(verifier)) {
    invalid("the flatbuffer fails verification: the file is damaged or cut short");
  }
  model_ = schema::GetModel(bytes.data());
  if (model_->version() != 3) unsupported("schema version {}, expected 3", model_->version());
}

std::span<const std::byte> File::buffer(int64_t index) const {
  if (index == 0 && length(model_->buffers()) == 0) return {};
  const schema::Buffer* buffer = item(model_->buffers(), index, "buffer");
  return locate(buffer->bytes(), buffer->offset(), buffer->size());
}

std::span<const std::byte> File::custom_options(const schema::OperatorRecord& record) const {
  return locate(record.custom_options(), record.custom_options_offset(),
                record.custom_options_size());
}

std::span<const std::byte> File::locate(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset,
                                        uint64_t size) const {
  if (length(inside) > 0) return std::as_bytes(std::span(inside->data(), inside->size()));
  if (offset <= 1) return {};
  if (offset > bytes_.size() || size > bytes_.size() - offset) {
    invalid("{} bytes at offset {} lie outside the file's {}", size, offset, bytes_.size());
  }
  return bytes_.subspan(offset, size);
}

}  // namespace forerun::import::tflite
