#include "base/tree_memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <memory>
#include <string_view>

#include "base/proc_files.h"

#if !defined(SYS_memfd_create) && defined(__x86_64__)
#define SYS_memfd_create 319  // newer than the headers of glibc 2.17
#endif

namespace tensorglass {
namespace {

// The number changes with TreeMemory's layout, since two releases may meet in one tree.
constexpr char kName[] = "tensorglass-tree-2";
constexpr unsigned kCloseOnExec = 1;
constexpr int kMaxAncestors = 64;

std::atomic<TreeMemory*> held{nullptr};

TreeMemory* map(int file) {
  struct stat status{};
  if (fstat(file, &status) != 0 || status.st_size != sizeof(TreeMemory)) return nullptr;
  void* address = mmap(nullptr, sizeof(TreeMemory), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  return address == MAP_FAILED ? nullptr : static_cast<TreeMemory*>(address);
}

TreeMemory* findIn(int pid) {
  const std::string wanted = std::string("/memfd:") + kName + " (deleted)";
  const std::unique_ptr<DIR, int (*)(DIR*)> descriptors(opendir(procPath(pid, "fd").c_str()), closedir);
  const int folder = descriptors ? dirfd(descriptors.get()) : -1;
  if (folder < 0) return nullptr;
  while (const dirent* entry = readdir(descriptors.get())) {
    char target[64];
    const ssize_t length = readlinkat(folder, entry->d_name, target, sizeof target);
    if (length < 0 || std::string_view(target, length) != wanted) continue;
    const int file = openat(folder, entry->d_name, O_RDWR | O_CLOEXEC);
    if (file < 0) return nullptr;
    TreeMemory* memory = map(file);
    close(file);
    return memory;
  }
  return nullptr;
}

TreeMemory* findInAncestors() {
  int pid = getppid();
  for (int depth = 0; pid > 0 && depth < kMaxAncestors; ++depth) {
    if (TreeMemory* memory = findIn(pid)) return memory;
    pid = readStat(pid).value_or(ProcessStat{}).parent;
  }
  return nullptr;
}

// The descriptor stays open for the life of the process. Without one, the page serves this process alone.
TreeMemory* create() {
  const auto file = static_cast<int>(syscall(SYS_memfd_create, kName, kCloseOnExec));
  TreeMemory* memory = file >= 0 && ftruncate(file, sizeof(TreeMemory)) == 0 ? map(file) : nullptr;
  return held = memory ? memory : new TreeMemory();
}

// FNV-1a, which is the same in every build, unlike std::hash.
uint64_t hashOf(const std::string& text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return hash | 1;
}

}  // namespace

TreeMemory* ancestorsTreeMemory() {
  static TreeMemory* const memory = findInAncestors();
  return memory;
}

TreeMemory* heldTreeMemory() { return held; }

TreeMemory& treeMemory() {
  static TreeMemory* const memory = ancestorsTreeMemory() ? ancestorsTreeMemory() : create();
  return *memory;
}

CardSlots& slotsOf(const std::string& uuid) {
  const uint64_t card = hashOf(uuid);
  for (CardSlots& slots : treeMemory().cards) {
    uint64_t owner = 0;
    if (slots.card.compare_exchange_strong(owner, card) || owner == card) return slots;
  }
  return *new CardSlots();  // more cards than any machine has
}

}  // namespace tensorglass
