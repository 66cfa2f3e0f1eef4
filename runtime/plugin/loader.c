#include "runtime/plugin/loader.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/plugin/adapter.h"

static tern_status adopt(tern_adapter *adapter, tern_runtime *runtime, tern_error *err)
{
    const tern_plugin *(*entry)(void);
    void *symbol = dlsym(adapter->library, "tern_plugin_entry");

    if (!symbol)
        return tern_fail(err, TERN_INVALID, "it does not export tern_plugin_entry");
    memcpy(&entry, &symbol, sizeof entry);
    TERN_TRY(tern_adapter_init(adapter, entry(), err));
    return tern_runtime_add_backend(runtime, &adapter->backend, NULL, err);
}

static tern_status load_file(tern_plugins *plugins, tern_runtime *runtime, const char *folder,
                             const char *name, tern_error *err)
{
    const char *path = tern_region_format(&plugins->region, "%s/%s", folder, name);
    tern_adapter *adapter = tern_region_alloc(&plugins->region, 1, sizeof *adapter);
    tern_error why;

    if (!path || !adapter)
        return tern_no_memory(err);
    adapter->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (adapter->library && adopt(adapter, runtime, &why) == TERN_OK) {
        adapter->next = plugins->adapters;
        plugins->adapters = adapter;
        return TERN_OK;
    }

    if (adapter->library)
        dlclose(adapter->library);
    else
        tern_error_set(&why, "%s", dlerror());

    const char *sentence =
        tern_region_format(&plugins->region, "plug-in %s is skipped: %s", path, why.text);
    if (!sentence)
        return tern_no_memory(err);
    if (plugins->n_skipped < TERN_MAX_SKIPPED)
        plugins->skipped[plugins->n_skipped++] = sentence;
    return TERN_OK;
}

static int is_shared_object(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');

    return entry->d_name[0] != '.' && dot && strcmp(dot, ".so") == 0;
}

static tern_status load_folder(tern_plugins *plugins, tern_runtime *runtime, const char *folder,
                               tern_error *err)
{
    struct dirent **entries;
    const int count = scandir(folder, &entries, is_shared_object, alphasort);
    tern_status status = TERN_OK;

    if (count < 0)
        return tern_fail(err, TERN_INVALID, "backend-path: %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        if (status == TERN_OK)
            status = load_file(plugins, runtime, folder, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    return status;
}

tern_status tern_plugins_load(tern_plugins *plugins, tern_runtime *runtime, tern_error *err)
{
    tern_options list = *tern_runtime_options(runtime);
    char *rest;

    for (const char *folder = strtok_r(list.backend_path, ":", &rest); folder;
         folder = strtok_r(NULL, ":", &rest))
        TERN_TRY(load_folder(plugins, runtime, folder, err));
    return TERN_OK;
}

void tern_plugins_deinit(tern_plugins *plugins)
{
    for (const tern_adapter *adapter = plugins->adapters; adapter; adapter = adapter->next)
        dlclose(adapter->library);
    tern_region_deinit(&plugins->region);
}
