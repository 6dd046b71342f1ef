// A file as memory that stays safe to write, whatever happens to the file.
#pragma once

#include <cstddef>

namespace tensorglass {

// Grows `file` to `size`. Null where it cannot be mapped safely. If another program cuts the file short, plain memory
// takes the mapping's place. That needs SIGBUS, so a thread calls acceptBusErrors before it touches the memory.
void* mapFile(int file, size_t size);
void unmapFile(void* memory, size_t size);
// The addon's own threads begin with all signals blocked.
void acceptBusErrors();

}  // namespace tensorglass
