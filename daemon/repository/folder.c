#include "daemon/repository/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static tern_key stamp_of(const char *name, const struct stat *info)
{
    /* A copy can keep the time of modification, but not the time of change. */
    const int64_t facts[] = {
        (int64_t)info->st_dev, (int64_t)info->st_ino, info->st_size,         info->st_mtim.tv_sec,
        info->st_mtim.tv_nsec, info->st_ctim.tv_sec,  info->st_ctim.tv_nsec,
    };

    return tern_key_add_bytes(tern_key_add_text((tern_key){0}, name), facts, sizeof facts);
}

tern_key tern_file_stamp(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 ? stamp_of(path, &info) : (tern_key){0};
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "lost+found") != 0;
}

static tern_status add_item(tern_region *region, tern_folder *folder, const struct dirent *entry,
                            tern_error *err)
{
    const char *path = tern_region_format(region, "%s/%s", folder->path, entry->d_name);
    struct stat info;

    if (!path)
        return tern_no_memory(err);
    if (stat(path, &info) != 0 || !(S_ISDIR(info.st_mode) || S_ISREG(info.st_mode)))
        return TERN_OK;
    folder->items[folder->count++] = (tern_folder_item){
        .name = path + strlen(folder->path) + 1,
        .path = path,
        .is_folder = S_ISDIR(info.st_mode),
        .is_link = entry->d_type == DT_LNK,
        .bytes = info.st_size,
        .stamp = stamp_of(entry->d_name, &info),
    };
    return TERN_OK;
}

static tern_status list(tern_region *region, const char *path, const char *prefix, tern_folder *out,
                        tern_error *err)
{
    struct dirent **entries;
    const int count = scandir(path, &entries, is_visible, alphasort);

    *out = (tern_folder){.path = path};
    if (count < 0)
        return tern_fail(err, errno == ENOENT ? TERN_NOT_FOUND : TERN_FAILED, "%s: %s", path,
                         strerror(errno));

    out->items = tern_region_alloc(region, (size_t)count + 1, sizeof *out->items);
    tern_status status = out->items ? TERN_OK : tern_no_memory(err);
    for (int i = 0; i < count; i++) {
        if (status == TERN_OK && strncmp(entries[i]->d_name, prefix, strlen(prefix)) == 0)
            status = add_item(region, out, entries[i], err);
        free(entries[i]);
    }
    free(entries);
    return status;
}

tern_status tern_folder_list(tern_region *region, const char *path, tern_folder *out,
                             tern_error *err)
{
    return list(region, path, "", out, err);
}

bool tern_is_log_file(const char *name)
{
    const char *extension = strrchr(name, '.');

    return extension && strcmp(extension, ".log") == 0;
}

const tern_folder_item *tern_folder_find_file(const tern_folder *folder, const char *name)
{
    for (int i = 0; i < folder->count; i++) {
        if (!folder->items[i].is_folder && strcmp(folder->items[i].name, name) == 0)
            return &folder->items[i];
    }
    return NULL;
}

static tern_key stamp_files(const char *path, const char *prefix, bool with_subfolders)
{
    tern_region region = {0};
    tern_key stamp = {0};
    tern_folder folder;

    if (list(&region, path, prefix, &folder, NULL) != TERN_OK)
        folder.count = 0;
    for (int i = 0; i < folder.count; i++) {
        const tern_folder_item *item = &folder.items[i];

        if (item->is_folder && with_subfolders)
            stamp = tern_key_add_key(stamp, stamp_files(item->path, "", false));
        else if (!item->is_folder && !tern_is_log_file(item->name))
            stamp = tern_key_add_key(stamp, item->stamp);
    }
    tern_region_deinit(&region);
    return stamp;
}

tern_key tern_folder_stamp(const char *path, const char *prefix)
{
    return stamp_files(path, prefix ? prefix : "", !prefix);
}
