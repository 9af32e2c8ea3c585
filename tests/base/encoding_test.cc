// What the tool's output and Kafka's names rely on iconv for.
#include "base/encoding.h"

#include <string>

#include "gtest/gtest.h"

namespace oncelog {
namespace {

TEST(Encoding, Utf8PrefixEndsAtEachKindOfFlaw) {
  const std::string text = std::string("a\0", 2) + "é€😀\ufeff\uffff\U0010ffff";
  EXPECT_EQ(Utf8Prefix(text), text);
  // A stray byte, two that are cut short, an overlong form, a surrogate, and three past U+10FFFF.
  for (const char* flaw : {"\x80", "\xc3", "\xe2\x82z", "\xc0\x80", "\xed\xa0\x80",
                           "\xf4\x90\x80\x80", "\xf7\xbf\xbf\xbf", "\xf8\x88\x80\x80\x80"}) {
    EXPECT_EQ(Utf8Prefix(text + flaw), text) << testing::PrintToString(flaw);
  }
}

TEST(Encoding, TellsAnEncodingThatIsMissingFromBrokenText) {
  EXPECT_FALSE(Convert("a", "no such encoding", "UTF-8").is_supported);
  EXPECT_TRUE(Convert("\xff", "UTF-8", "WCHAR_T").is_supported);
}

TEST(Encoding, ConvertsTextThatOutgrowsItsBuffer) {
  std::string utf8;
  for (int i = 0; i < 50'000; ++i) utf8 += "é";
  const Converted converted = Convert(std::string(50'000, '\xe9'), "ISO-8859-1", "UTF-8");
  EXPECT_EQ(converted.text, utf8);
  EXPECT_EQ(converted.taken, 50'000U);
  EXPECT_EQ(Utf8Prefix(utf8 + "\xff" + utf8), utf8);
}

}  // namespace
}  // namespace oncelog
