#include "record/json_text.h"

#include <cmath>
#include <cstdint>

namespace tensorglass {

// printf would follow the locale's decimal comma, and take several times as long.
void appendNumber(std::string& text, const char* before, double value, int decimals) {
  text += before;
  double scaled = std::abs(value);
  for (int i = 0; i < decimals; ++i) scaled *= 10;
  if (!(scaled < 9e18)) {
    text += "null";
    return;
  }
  auto digits = static_cast<uint64_t>(std::llround(scaled));
  for (; decimals > 0 && digits % 10 == 0; --decimals) digits /= 10;
  char buffer[32];
  char* first = std::end(buffer);
  do {
    *--first = static_cast<char>('0' + digits % 10);
    if (--decimals == 0) *--first = '.';
  } while ((digits /= 10) > 0 || decimals >= 0);
  if (value < 0) *--first = '-';
  text.append(first, std::end(buffer));
}

void appendString(std::string& text, const char* before, std::string_view value) {
  const auto escape = [&](uint32_t unit) {
    text += "\\u";
    for (int shift = 12; shift >= 0; shift -= 4) text += "0123456789abcdef"[unit >> shift & 15];
  };
  text.append(before) += '"';
  for (size_t at = 0; at < value.size();) {
    uint32_t code = static_cast<unsigned char>(value[at++]);
    int following = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : code >= 0xc0;
    if (following > 0) code &= 0x3fU >> following;
    for (; following > 0 && at < value.size(); --following) code = code << 6 | (value[at++] & 0x3f);
    if (code >= ' ' && code < 0x7f && code != '"' && code != '\\') {
      text += static_cast<char>(code);
    } else if (code < 0x10000) {
      escape(code);
    } else {
      escape(0xd800 + ((code - 0x10000) >> 10));
      escape(0xdc00 + (code & 0x3ff));
    }
  }
  text += '"';
}

void beginRecord(std::string& text, const char* type, double seconds) {
  appendString(text, "{\"type\":", type);
  appendNumber(text, ",\"t\":", seconds, kTimeDecimals);
}

}  // namespace tensorglass
