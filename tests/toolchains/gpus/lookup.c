/* Prints, for each ISA name behind the bundle's, whether AMD's own lookup finds a code object for it. */
#include "lookup.h"

static char bundle[1 << 20];

int main(int count, char **arguments) {
  FILE *file = fopen(arguments[1], "rb");
  if (!file) return 2;
  size_t size = fread(bundle, 1, sizeof bundle, file);
  fclose(file);
  for (int i = 2; i < count; i++) puts(finds(bundle, size, arguments[i]) ? "native" : "no");
  return 0;
}
