// The CPU time of the profiler's own threads, which is not the job's.
#pragma once

namespace tensorglass {

// Counts the calling thread, until it ends.
void countAsProfilerThread();

// Spares profilerCpuSeconds() a system call for each thread that has not run since it last looked.
void noteThreadAsleep(bool asleep);

// Of all the counted threads in this process, also those that have ended.
double profilerCpuSeconds();

}  // namespace tensorglass
