// Steers the double of libcupti, and stands in for the job that launches work. cupti.cc lists the commands.
#pragma once

#include <string>

namespace doubles {

// One command to a line. Returns the last one's answer.
double cuptiCommand(const std::string& script);

}  // namespace doubles
