/* Classifies a digit through the C API. Run it in examples/digits. */
#include <forerun/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static void check(forerun_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", forerun_error_message(error));
  forerun_error_free(error);
  exit(EXIT_FAILURE);
}

/* The pixels are the last bytes of the .npy file. */
static void read_pixels(float pixels[64]) {
  FILE* file = fopen("seven.npy", "rb");
  if (file == NULL || fseek(file, -64 * (long)sizeof(float), SEEK_END) != 0 ||
      fread(pixels, sizeof(float), 64, file) != 64) {
    perror("seven.npy");
    exit(EXIT_FAILURE);
  }
  fclose(file);
}

int main(void) {
  float pixels[64];
  read_pixels(pixels);

  forerun_model* model = NULL;
  check(forerun_model_load("digits.h5", NULL, &model));

  const int64_t shape[] = {1, 8, 8, 1};
  forerun_tensor* image = NULL;
  check(forerun_tensor_wrap(FORERUN_TYPE_FLOAT32, shape, 4, pixels, sizeof pixels, &image));

  const char* names[] = {"image"};
  forerun_tensor* output = NULL;
  check(forerun_model_run(model, names, &image, 1, &output, 1, NULL));
  const float* scores = forerun_tensor_data(output);

  size_t best = 0;
  for (size_t digit = 1; digit < forerun_tensor_count(output); ++digit) {
    if (scores[digit] > scores[best]) best = digit;
  }
  printf("%zu\n", best);

  forerun_tensor_free(output);
  forerun_tensor_free(image);
  forerun_model_free(model);
  return EXIT_SUCCESS;
}
