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
  text.append(before) += '"';
  for (const char letter : value) {
    const auto code = static_cast<unsigned char>(letter);
    if (code >= ' ' && letter != '"' && letter != '\\') {
      text += letter;
    } else {
      constexpr char kDigits[] = "0123456789abcdef";
      text.append("\\u00").append({kDigits[code >> 4], kDigits[code & 15]});
    }
  }
  text += '"';
}

void beginRecord(std::string& text, const char* type, double seconds) {
  appendString(text, "{\"type\":", type);
  appendNumber(text, ",\"t\":", seconds, kTimeDecimals);
}

}  // namespace tensorglass
