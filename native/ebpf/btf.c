#include "btf.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btf.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../wire.h"

#define DESCRIPTION "/sys/kernel/btf/vmlinux"

enum { NESTING_MAX = 32 };
enum { KIND_DECL_TAG = 17, KIND_ENUM64 = 19, KINDS }; // Newer than the headers on some supported systems.

// The size of the data that follows a type of each kind: a fixed number of bytes, plus a number for each member.
static const struct {
  size_t once, each;
} TRAILERS[KINDS] = {
    [BTF_KIND_INT] = {4, 0},    [BTF_KIND_ARRAY] = {12, 0},   [BTF_KIND_STRUCT] = {0, 12},
    [BTF_KIND_UNION] = {0, 12}, [BTF_KIND_ENUM] = {0, 8},     [BTF_KIND_FUNC_PROTO] = {0, 8},
    [BTF_KIND_VAR] = {4, 0},    [BTF_KIND_DATASEC] = {0, 12}, [KIND_DECL_TAG] = {4, 0},
    [KIND_ENUM64] = {0, 12},
};

static char *description;
static size_t description_bytes;
static const char *names;
static size_t names_bytes;
static const struct btf_type **types; // A type's number is its index plus one.
static size_t type_count;

static void read_description(void) {
  struct stat status;
  int fd = open(DESCRIPTION, O_RDONLY | O_CLOEXEC);
  if (fd < 0 || fstat(fd, &status) < 0 || !(description = malloc(status.st_size))) fail("btf", DESCRIPTION);
  for (ssize_t done = 0, got; done < status.st_size; done += got) {
    if ((got = read(fd, description + done, status.st_size - done)) <= 0) fail("btf", DESCRIPTION);
  }
  close(fd);
  description_bytes = status.st_size;
}

static void require(bool is_sound) {
  errno = EPROTO;
  if (!is_sound) fail("btf", DESCRIPTION);
}

static bool is_named(uint32_t name_offset, const char *name) {
  return name_offset < names_bytes && !strcmp(names + name_offset, name);
}

static void list_types(void) {
  const struct btf_header *header = (const void *)description;
  require(description_bytes >= sizeof *header && (header->hdr_len | header->type_off) % 4 == 0);
  uint64_t at = (uint64_t)header->hdr_len + header->type_off, end = at + header->type_len;
  uint64_t names_start = (uint64_t)header->hdr_len + header->str_off;
  require(end <= description_bytes && names_start + header->str_len <= description_bytes);
  names = description + names_start;
  names_bytes = header->str_len;
  require(names_bytes > 0 && names[names_bytes - 1] == '\0');
  while (at < end) {
    const struct btf_type *type = (const void *)(description + at);
    require(at + sizeof *type <= end);
    unsigned kind = BTF_INFO_KIND(type->info);
    if (kind >= KINDS) return; // An unknown kind has an unknown length. The types read so far may be enough.
    types = grow(types, type_count, sizeof *types);
    types[type_count++] = type;
    at += sizeof *type + TRAILERS[kind].once + TRAILERS[kind].each * BTF_INFO_VLEN(type->info);
    require(at <= end);
  }
}

// Returns the offset of the member `name`, or -1. Also searches anonymous structs and unions.
static int offset_in(const struct btf_type *type, const char *name, int depth) {
  require(depth < NESTING_MAX);
  if (BTF_INFO_KIND(type->info) != BTF_KIND_STRUCT && BTF_INFO_KIND(type->info) != BTF_KIND_UNION) return -1;
  const struct btf_member *members = (const void *)(type + 1);
  for (unsigned i = 0; i < BTF_INFO_VLEN(type->info); i++) {
    int offset = BTF_MEMBER_BIT_OFFSET(members[i].offset) / 8;
    if (is_named(members[i].name_off, name)) return offset;
    size_t index = members[i].type - 1;
    int within = members[i].name_off || index >= type_count ? -1 : offset_in(types[index], name, depth + 1);
    if (within >= 0) return offset + within;
  }
  return -1;
}

int btf_offset(const char *structure, const char *member) {
  if (!description) {
    read_description();
    list_types();
  }
  for (size_t i = 0; i < type_count; i++) {
    if (BTF_INFO_KIND(types[i]->info) != BTF_KIND_STRUCT || !is_named(types[i]->name_off, structure)) continue;
    int offset = offset_in(types[i], member, 0);
    if (offset >= 0) return offset;
  }
  errno = ENOENT;
  fail("layout", member);
}
