#include "io/hdf5/library.h"

#include <hdf5.h>

#include <array>
#include <mutex>
#include <string_view>

#include "core/fail.h"
#include "core/sizes.h"
#include "io/bytes.h"

#include "io/hdf5/strings.h"

namespace forerun::io {
namespace {

static_assert(std::is_same_v<hid_t, int64_t>);

// The innermost cause of libhdf5's latest failure.
std::string last_failure() {
  std::string cause;
  const auto keep_first = [](unsigned index, const H5E_error2_t* error, void* text) -> herr_t {
    if (index == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  return cause;
}

// Opens `bytes` in place: each of the library's "copies" of the image is the image itself.
hid_t open_image(std::span<const std::byte> bytes) {
  void* image = const_cast<std::byte*>(bytes.data());
  H5FD_file_image_callbacks_t callbacks = {
      .image_malloc = [](size_t, H5FD_file_image_op_t, void* same) { return same; },
      .image_memcpy = [](void* to, const void*, size_t, H5FD_file_image_op_t, void*) { return to; },
      .image_realloc = [](void*, size_t, H5FD_file_image_op_t, void*) -> void* { return nullptr; },
      .image_free = [](void*, H5FD_file_image_op_t, void*) -> herr_t { return 0; },
      .udata_copy = [](void* same) { return same; },
      .udata_free = [](void*) -> herr_t { return 0; },
      .udata = image,
  };
  const Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_fapl_core(access, 1, /*backing_store=*/false);
  H5Pset_file_image_callbacks(access, &callbacks);
  H5Pset_file_image(access, image, bytes.size());
  // The library wants a name that no file has.
  const hid_t file = H5Fopen("/dev/null/image", H5F_ACC_RDONLY, access);
  if (file < 0) invalid("the HDF5 file is truncated or damaged ({})", last_failure());
  return file;
}

// Set while the lease is held, when a path has led to an external link.
bool met_external_link = false;

hid_t link_access_within_file() {
  const hid_t access = H5Pcreate(H5P_LINK_ACCESS);
  const auto refuse = [](const char*, const char*, const char*, const char*, unsigned*, hid_t,
                         void*) -> herr_t {
    met_external_link = true;
    return -1;
  };
  H5Pset_elink_cb(access, refuse, nullptr);
  return access;
}

// A conversion from a string of variable length to the bytes of its `HeapReference`.
herr_t keep_reference(hid_t from, hid_t to, H5T_cdata_t* conversion, size_t /*count*/,
                      size_t /*stride*/, size_t /*background_stride*/, void* /*elements*/,
                      void* /*background*/, hid_t /*transfer*/) {
  return conversion->command != H5T_CONV_INIT || H5Tget_size(from) == H5Tget_size(to) ? 0 : -1;
}

std::span<const std::byte> elements_at(const FileBytes& file, uint64_t offset, size_t count,
                                       size_t width, const std::string& path) {
  if (width == 0 || offset > file.bytes.size() || count > (file.bytes.size() - offset) / width) {
    invalid(R"("{}" reaches past the end of the file)", path);
  }
  return file.bytes.subspan(offset, count * width);
}

}  // namespace

Tensor floats_in_place(const FileBytes& file, const Shape& shape, uint64_t offset,
                       const std::string& path) {
  return tensor_over(DType::float32, shape,
                     elements_at(file, offset, shape.count(), sizeof(float), path), file.owner);
}

// Holds the library, silent and without plug-ins, and then gives it back to the host as it was.
class LibraryFile::Lease {
 public:
  Lease() {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    H5PLget_loading_state(&plugins_);
    H5PLset_loading_state(0);
    const Hdf5Handle string(H5Tcreate(H5T_STRING, H5T_VARIABLE));
    H5Tregister(H5T_PERS_SOFT, "heap reference", string, reference_type_, keep_reference);
  }
  ~Lease() {
    H5Tunregister(H5T_PERS_SOFT, nullptr, -1, -1, keep_reference);
    H5PLset_loading_state(plugins_);
    H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_);
  }

  // Reading a string of variable length as this type gives its `HeapReference`.
  hid_t reference_type() const { return reference_type_; }

 private:
  static inline std::mutex mutex;
  std::lock_guard<std::mutex> lock_{mutex};
  Hdf5Handle reference_type_{H5Tcreate(H5T_OPAQUE, sizeof(HeapReference))};
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
  unsigned plugins_ = 0;
};

Hdf5Handle::~Hdf5Handle() {
  if (id_ >= 0) H5Idec_ref(id_);
}

LibraryFile::LibraryFile(FileBytes content)
    : lease_(std::make_unique<Lease>()),
      content_(std::move(content)),
      link_access_(link_access_within_file()),
      file_(open_image(content_.bytes)) {}

LibraryFile::~LibraryFile() = default;

LibraryObject::LibraryObject(const LibraryFile& file, std::string path)
    : file_(file),
      path_(std::move(path)),
      id_(H5Oopen(file.file_, path_.c_str(), file.link_access_)) {
  if (std::exchange(met_external_link, false)) {
    invalid(R"("{}" is an HDF5 external link, and links to other files are refused)", path_);
  }
  check(id_);
}

int64_t LibraryObject::check(int64_t result) const {
  if (result < 0) invalid(R"(cannot read "{}" in the HDF5 file ({}))", path_, last_failure());
  return result;
}

bool LibraryObject::is_group() const { return H5Iget_type(id_) == H5I_GROUP; }

bool LibraryObject::contains(const std::string& name) const {
  return check(H5Lexists(id_, name.c_str(), file_.link_access_)) > 0;
}

std::vector<std::string> LibraryObject::members() const {
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  check(H5Literate(id_, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &names));
  return names;
}

std::optional<std::vector<std::string>> LibraryObject::strings(const std::string& name) const {
  if (check(H5Aexists(id_, name.c_str())) == 0) return std::nullopt;
  const Hdf5Handle attribute(check(H5Aopen(id_, name.c_str(), H5P_DEFAULT)));
  const Hdf5Handle space(check(H5Aget_space(attribute)));
  const Hdf5Handle type(check(H5Aget_type(attribute)));
  const int64_t count = check(H5Sget_simple_extent_npoints(space));
  const size_t width = H5Tget_size(type);
  if (count == 0) return std::vector<std::string>();  // NumPy gives an empty list a float type.
  if (H5Tget_class(type) != H5T_STRING || width == 0 ||
      static_cast<size_t>(count) > file_.content_.bytes.size() / width) {
    invalid(R"(the attribute "{}" of "{}" does not hold strings)", name, path_);
  }

  const bool in_heap = H5Tis_variable_str(type) > 0;
  if (in_heap) {
    const Hdf5Handle creation(check(H5Fget_create_plist(file_.file_)));
    size_t address_size = 0, length_size = 0;
    check(H5Pget_sizes(creation, &address_size, &length_size));
    if (address_size != 8 || length_size != 8) {
      unsupported("the HDF5 file has addresses of {} bytes and lengths of {}; only 8 are supported",
                  address_size, length_size);
    }
  }
  const size_t step = in_heap ? sizeof(HeapReference) : width;
  // The library keeps as many bytes as the file states, and reads as many as the type needs.
  if (H5Aget_storage_size(attribute) < count * step) {
    invalid(R"(the attribute "{}" of "{}" is damaged)", name, path_);
  }
  std::string elements(count * step, '\0');
  check(H5Aread(attribute, in_heap ? file_.lease_->reference_type() : type, elements.data()));
  auto texts = decode_strings(as_text(file_.content_.bytes), elements, step, in_heap);
  if (!texts) invalid(R"(the attribute "{}" of "{}" is damaged)", name, path_);
  return texts;
}

void LibraryObject::check_storage() const {
  const Hdf5Handle creation(check(H5Dget_create_plist(id_)));
  if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) != 0) {
    invalid(R"("{}" uses HDF5 external storage, and data in other files is refused)", path_);
  }
}

Tensor LibraryObject::floats() const {
  const haddr_t offset = H5Dget_offset(id_);
  if (offset == HADDR_UNDEF) check_storage();

  const Hdf5Handle space(check(H5Dget_space(id_)));
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const int64_t rank = check(H5Sget_simple_extent_dims(space, extents.data(), nullptr));
  Shape shape;
  for (const hsize_t extent : std::span(extents).first(rank)) {
    if (extent > INT32_MAX) invalid(R"("{}" has an extent of {})", path_, extent);
    shape.push_back(static_cast<int64_t>(extent));
  }
  const auto count = static_cast<size_t>(shape.count());
  if (H5Sget_simple_extent_type(space) == H5S_NULL) invalid(R"("{}" holds nothing)", path_);

  const Hdf5Handle type(check(H5Dget_type(id_)));
  const size_t width = H5Tget_size(type);
  if (offset != HADDR_UNDEF) {
    if (H5Tequal(type, H5T_NATIVE_FLOAT) > 0)
      return floats_in_place(file_.content_, shape, offset, path_);
    elements_at(file_.content_, offset, count, width, path_);
  } else if (count > 0 && H5Dget_storage_size(id_) == 0) {
    invalid(R"("{}" was never written)", path_);
  }

  // A dataset may state both an offset and an external file, and libhdf5 then reads the file.
  if (offset != HADDR_UNDEF) check_storage();
  Tensor tensor(DType::float32, shape);
  if (width == 2 && strings("dtype") == std::vector<std::string>{"bfloat16"}) {
    const Tensor halves(DType::bfloat16, shape);
    check(H5Dread(id_, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, halves.data()));
    tensor = halves.cast(DType::float32);
  } else {
    check(H5Dread(id_, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, tensor.data()));
  }
  return tensor;
}

}  // namespace forerun::io
