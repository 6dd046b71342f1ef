// Appends the parts of a run file's lines to a text.
#pragma once

#include <string>
#include <string_view>

namespace tensorglass {

constexpr int kTimeDecimals = 7;

// NaN becomes null.
void appendNumber(std::string& text, const char* before, double value, int decimals = 0);
// `value` is UTF-8, and is written as ASCII, as all of a run file is.
void appendString(std::string& text, const char* before, std::string_view value);
void beginRecord(std::string& text, const char* type, double seconds);

// What goes before the next item of the array at the end of `text`.
inline const char* separatorIn(const std::string& text) { return text.back() == '[' ? "" : ","; }

}  // namespace tensorglass
