// The tracer's threads on the double of libcupti, for the sanitizers to watch.
#include "kernels/tracer.h"

#include <doctest/doctest.h>

#include <random>
#include <thread>

#include "doubles/cupti.h"

using namespace tensorglass;

namespace {

constexpr double kPatienceSeconds = 30;

Tracer::Account openAccount(Fault& fault) { return Tracer::instance().open("libcupti.so.13", kPatienceSeconds, fault); }

// One profiler's life, in random order. Gives how many of its reports were impossible.
int runSequence(unsigned seed) {
  std::mt19937 random(seed);
  Tracer& tracer = Tracer::instance();
  Fault fault;
  const Tracer::Account account = openAccount(fault);
  if (!account) return 0;
  int nodes = 1, wrong = 0;
  const auto anyNode = [&] { return static_cast<int>(random() % nodes); };
  const char* faults[] = {"drop 7",
                          "drop 0",
                          "zero 5",
                          "zero 0",
                          "hold 1",
                          "hold 0",
                          "shuffle 3",
                          "shuffle 0",
                          "fail cuptiActivityFlushAll 999",
                          "fail cuptiActivityFlushAll 0",
                          "fail cuptiActivityEnable 15",
                          "fail cuptiActivityEnable 0",
                          "fail cuptiGetTimestamp 15",
                          "fail cuptiGetTimestamp 0"};
  for (int move = 0; move < 40; ++move) {
    const unsigned choice = random() % 8;
    if (choice == 0) nodes = tracer.addNode(*account, anyNode()) + 1;
    if (choice == 1 || choice == 2) tracer.cut(*account, anyNode(), anyNode(), random() % 2 == 0);
    if (choice == 3 || choice == 4) doubles::cuptiCommand("burst " + std::to_string(random() % 300));
    if (choice == 5) doubles::cuptiCommand(faults[random() % std::size(faults)]);
    if (choice == 6) tracer.drain(random() % 2 == 0 ? 0 : kPatienceSeconds, random() % 2 == 0);
    if (choice != 7) continue;
    for (const NodeTotals& node : Tracer::reportOf(*account).totals.nodes) {
      wrong += node.busyNanoseconds > node.byKind[0].nanoseconds || node.idleNanoseconds < 0;
    }
    Tracer::takeDetail(*account);
  }
  tracer.close(account);
  return wrong;
}

}  // namespace

TEST_CASE("profilers come and go on several threads while CUPTI misbehaves, and afterwards totals are exact") {
  std::atomic<int> wrong{0};
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (unsigned thread = 0; thread < 3; ++thread) {
    threads.emplace_back([&, thread] {
      for (unsigned seed = 0; seed < 40; ++seed) {
        wrong += runSequence(1000 * thread + seed);
        doubles::cuptiCommand("fail cuptiActivityEnable 0");
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(wrong == 0);

  doubles::cuptiCommand("drop 0\nzero 0\nhold 0\nshuffle 0\nfail cuptiActivityFlushAll 0\nfail cuptiActivityEnable 0");
  Tracer& tracer = Tracer::instance();
  Fault fault;
  const Tracer::Account account = openAccount(fault);
  REQUIRE(account.get() != nullptr);
  const int node = tracer.addNode(*account, 0);
  tracer.cut(*account, 0, node, false);
  // More than wait to be put in order, so that the oldest are added up for good.
  for (int burst = 0; burst < 30; ++burst) {
    doubles::cuptiCommand("burst 10000");
    REQUIRE(tracer.drain(kPatienceSeconds, false));
  }
  CHECK(Tracer::reportOf(*account).totals.nodes.at(node).busyNanoseconds == 300000.0 * 200);
  tracer.close(account);
}
