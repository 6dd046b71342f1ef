// CPU and resident memory of the job: this process and its descendants, or the descendants alone.
#pragma once

#include "sampler/books.h"
#include "sampler/process_tree.h"

namespace tensorglass {

class HostSensors {
 public:
  HostSensors(Books& books, bool descendantsOnly, double lifeSeconds);

  // Any thread may call these two.
  void readOwnMemory();
  void readOwnCpu();
  // One thread only. Takes up to milliseconds.
  void readDescendants();

 private:
  struct CpuTime {
    double time = NAN, seconds = 0;
  };

  void bookCpu(size_t channel, CpuTime& last, CpuTime now, double minSeconds);

  Books& books_;
  const bool descendantsOnly_;
  const double lifeSeconds_;
  OwnMemory ownMemory_;
  Descendants descendants_;

  // Guarded by books_.mutex.
  CpuTime ownCpu_, descendantCpu_;
  double descendantBytes_ = 0;
};

}  // namespace tensorglass
