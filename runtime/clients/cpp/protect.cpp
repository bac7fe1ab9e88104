// Protects one photo with a standalone file, ONNX Runtime and libvips: protect MODEL PHOTO OUTPUT

#include <onnxruntime_cxx_api.h>
#include <vips/vips8>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <functional>
#include <iostream>
#include <memory>
#include <random>
#include <stdexcept>

using vips::VImage;

constexpr int kJpegQuality = 92, kKeyBytes = 64, kMarginLevel = 128;

struct Size {
  int width, height;
};

struct Protected {
  VImage image;
  long faces;
};

// Returns the size of the frames that a standalone file takes.
Size frame_size(const Ort::Session& session) {
  if (session.GetInputNames() != std::vector<std::string>{"image", "key"})
    throw std::runtime_error("not a file from `aurart fuse --standalone`");
  const auto shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
  return {static_cast<int>(shape.at(2)), static_cast<int>(shape.at(1))};
}

// Decodes a photo upright, in sRGB and on white, and scales it to just fit inside `size`.
VImage read_photo(const char* path, Size size) {
  auto* options = VImage::option()->set("height", size.height)->set("fail_on", VIPS_FAIL_ON_TRUNCATED);
  VImage photo = VImage::thumbnail(path, size.width, options->set("output_profile", "srgb"));
  photo = photo.colourspace(VIPS_INTERPRETATION_sRGB);
  // Transparency can draw a face that the model would not see.
  if (photo.has_alpha()) photo = photo.flatten(VImage::option()->set("background", 255.0));
  return photo.cast(VIPS_FORMAT_UCHAR).copy_memory();
}

// Returns the protected copy of a photo that fits inside the frame.
Protected protect(Ort::Session& session, const VImage& photo) {
  const auto [width, height] = frame_size(session);
  const int left = (width - photo.width()) / 2, top = (height - photo.height()) / 2;
  auto* margin = VImage::option()->set("background", double{kMarginLevel});
  const VImage frame = photo.embed(left, top, width, height, margin).copy_memory();
  const size_t bytes = size_t{3} * width * height;

  Ort::AllocatorWithDefaultOptions allocator;
  const int64_t image_shape[] = {1, height, width, 3}, key_shape[] = {1, kKeyBytes};
  const std::array input_names{"image", "key"}, output_names{"protected", "scores"};
  std::array inputs{Ort::Value::CreateTensor<uint8_t>(allocator, image_shape, 4),
                    Ort::Value::CreateTensor<uint8_t>(allocator, key_shape, 2)};
  std::memcpy(inputs[0].GetTensorMutableRawData(), frame.data(), bytes);
  std::random_device random;
  std::generate_n(inputs[1].GetTensorMutableData<uint8_t>(), kKeyBytes, std::ref(random));
  const auto outputs = session.Run({}, input_names.data(), inputs.data(), 2, output_names.data(), 2);

  const auto* pixels = outputs[0].GetTensorData<uint8_t>();
  const auto* scores = outputs[1].GetTensorData<float>();
  const size_t slots = outputs[1].GetTensorTypeAndShapeInfo().GetElementCount();
  const long faces = std::count_if(scores, scores + slots, [](float score) { return score > 0; });
  if (!faces || std::all_of(pixels, pixels + bytes, [](uint8_t level) { return level == 0; }))
    throw std::runtime_error("no face was found, or more than the model has room for, so nothing was written");
  const VImage image = VImage::new_from_memory_copy(pixels, bytes, width, height, 3, VIPS_FORMAT_UCHAR);
  return {image.crop(left, top, photo.width(), photo.height()), faces};
}

// Saves pixels, and no metadata, as a new file.
void write_photo(const VImage& image, const char* path) {
  std::string suffix = std::filesystem::path(path).extension().string();
  std::transform(suffix.begin(), suffix.end(), suffix.begin(), g_ascii_tolower);
  if (suffix != ".jpg" && suffix != ".jpeg" && suffix != ".png")
    throw std::runtime_error("the name must end in .jpg or .png");
  auto* options = VImage::option()->set("keep", VIPS_FOREIGN_KEEP_NONE);
  void* content;
  size_t size;
  image.write_to_buffer(suffix.c_str(), &content, &size, suffix == ".png" ? options : options->set("Q", kJpegQuality));
  const std::unique_ptr<void, decltype(&g_free)> owner(content, g_free);
  std::FILE* file = std::fopen(path, "wbx");  // "x" fails if the file exists
  if (!file || std::fwrite(content, 1, size, file) != size || std::fclose(file))
    throw std::runtime_error(std::strerror(errno));
}

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: protect MODEL PHOTO OUTPUT\n";
    return 2;
  }
  if (VIPS_INIT(argv[0])) vips_error_exit(nullptr);
  vips_block_untrusted_set(true);
  const char *model = argv[1], *photo = argv[2], *output = argv[3], *at_fault = model;
  try {
    Ort::Env environment(ORT_LOGGING_LEVEL_FATAL);
    environment.DisableTelemetryEvents();
    Ort::Session session(environment, std::filesystem::path(model).c_str(), Ort::SessionOptions());
    const Size size = frame_size(session);
    at_fault = photo;
    const Protected result = protect(session, read_photo(photo, size));
    at_fault = output;
    write_photo(result.image, output);
    std::cout << output << ": faces found: " << result.faces << ". Check that this is everyone.\n";
  } catch (const std::exception& error) {
    std::cerr << at_fault << ": " << error.what() << '\n';
    return 1;
  }
}
