#include "sampler/note_ring.h"

#include <doctest/doctest.h>

#include <cmath>
#include <thread>

using namespace tensorglass;

TEST_CASE("a ring hands every note over once and in order, however often it fills") {
  constexpr int kCount = 100000;
  const auto ring = std::make_unique<NoteRing>();
  std::thread adder([&] {
    for (int id = 0; id < kCount; ++id) {
      while (!ring->add({NoteKind::kBegin, Unwaited::kNo, id})) std::this_thread::yield();
    }
  });
  int next = 0, misplaced = 0;
  while (next < kCount) ring->take(INFINITY, [&](const Note& note) { misplaced += note.id != next++ ? 1 : 0; });
  adder.join();
  CHECK(misplaced == 0);
  CHECK(ring->takenCount() == kCount);
}

TEST_CASE("notes after a time wait for the next taking") {
  const auto ring = std::make_unique<NoteRing>();
  for (const double time : {1, 2, 3}) ring->add({NoteKind::kBegin, Unwaited::kNo, 0, time});
  ring->take(2.5, [](const Note&) {});
  CHECK(ring->takenCount() == 2);
}
