/* Prints, for each ISA name behind the bundle's, whether AMD's own lookup finds a code object for it. */
#include <amd_comgr/amd_comgr.h>
#include <stdio.h>

static char bundle[1 << 20];

int main(int count, char **arguments) {
  FILE *file = fopen(arguments[1], "rb");
  if (!file) return 2;
  size_t size = fread(bundle, 1, sizeof bundle, file);
  fclose(file);
  amd_comgr_data_t data;
  if (amd_comgr_create_data(AMD_COMGR_DATA_KIND_FATBIN, &data) || amd_comgr_set_data(data, size, bundle)) return 2;
  for (int i = 2; i < count; i++) {
    amd_comgr_code_object_info_t query = {arguments[i], 0, 0};
    puts(amd_comgr_lookup_code_object(data, &query, 1) == 0 && query.size > 0 ? "native" : "no");
  }
  return 0;
}
