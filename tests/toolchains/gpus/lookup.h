/* Asks AMD's own library for a code object, as the HIP runtime does. */
#include <amd_comgr/amd_comgr.h>
#include <stdio.h>
#include <string.h>

/* A compressed bundle is not looked up, but unbundled. */
static int unbundles(amd_comgr_data_t data, const char *isa) {
  char id[200];
  const char *ids[] = {id};
  amd_comgr_action_info_t action;
  amd_comgr_data_set_t inputs, outputs;
  amd_comgr_data_t object;
  size_t size = 0;
  snprintf(id, sizeof id, "hipv4-%s", isa);
  return !(amd_comgr_set_data_name(data, "bundle.o") || amd_comgr_create_action_info(&action) ||
           amd_comgr_action_info_set_bundle_entry_ids(action, ids, 1) || amd_comgr_create_data_set(&inputs) ||
           amd_comgr_create_data_set(&outputs) || amd_comgr_data_set_add(inputs, data) ||
           amd_comgr_do_action(AMD_COMGR_ACTION_UNBUNDLE, action, inputs, outputs) ||
           amd_comgr_action_data_get_data(outputs, AMD_COMGR_DATA_KIND_EXECUTABLE, 0, &object) ||
           amd_comgr_get_data(object, &size, 0)) && size > 0;
}

static int finds(const char *bundle, size_t size, const char *isa) {
  int is_compressed = !memcmp(bundle, "CCOB", 4);
  amd_comgr_data_kind_t kind = is_compressed ? AMD_COMGR_DATA_KIND_OBJ_BUNDLE : AMD_COMGR_DATA_KIND_FATBIN;
  amd_comgr_code_object_info_t query = {isa, 0, 0};
  amd_comgr_data_t data;
  if (amd_comgr_create_data(kind, &data) || amd_comgr_set_data(data, size, bundle)) return 0;
  return is_compressed ? unbundles(data, isa) : !amd_comgr_lookup_code_object(data, &query, 1) && query.size > 0;
}
