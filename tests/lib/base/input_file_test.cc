// The compressed files come from the formats' own programs.
#include "base/input_file.hh"
#include "base/statistics.hh"
#include "base/text_file.hh"
#include "support.hh"

#include <thread>

namespace nearslice {
namespace {

/// Returns text that compresses to about half, in many blocks.
std::string sample_text(size_t bytes) {
    Random random(1);
    std::string text(bytes, ' ');
    for (char &letter : text)
        letter = static_cast<char>('a' + random.below(16));
    return text;
}

std::string filter_through(const std::string &command, const std::string &input) {
    const TempFile file(input);
    FILE *pipe = popen(concat(command, " <", file.path).c_str(), "r");
    std::string output;
    for (int byte = 0; (byte = std::fgetc(pipe)) != EOF;)
        output += static_cast<char>(byte);
    EXPECT_EQ(pclose(pipe), 0) << command;
    return output;
}

struct Contents {
    std::string text;
    bool cut_short;
};

Contents read_back(const std::string &stored, const InputLimits &limits = {}) {
    const TempFile file(stored);
    InputFile input(file.path, "trace", limits);
    std::string text;
    std::array<char, 5000> piece{};
    while (const size_t got = input.read(piece.data(), piece.size()))
        text.append(piece.data(), got);
    return {text, input.cut_short()};
}

class Compressed : public testing::Test {
protected:
    /// Checks one format, whose program is `command`.
    static void check_format(const std::string &command) {
        const std::string text = sample_text(600'000);
        const std::string stored = filter_through(command, text);
        ASSERT_LT(stored.size(), text.size());

        const Contents twice = read_back(stored + stored);
        EXPECT_TRUE(twice.text == text + text);
        EXPECT_FALSE(twice.cut_short);
        EXPECT_EQ(read_back(filter_through(command, "")).text, "");

        for (const size_t kept : {stored.size() * 3 / 4, stored.size() - 1}) {
            const Contents part = read_back(stored.substr(0, kept));
            EXPECT_TRUE(part.cut_short);
            EXPECT_GT(part.text.size(), text.size() / 3);
            EXPECT_EQ(text.compare(0, part.text.size(), part.text), 0);
        }

        std::string damaged = stored;
        damaged[damaged.size() / 2] ^= 1;
        EXPECT_TRUE(mentions(error_of([&] { read_back(damaged); }), "is damaged"));
        EXPECT_TRUE(mentions(error_of([&] { read_back(stored, {599'999}); }), "limit of 599999"));
    }
};

TEST_F(Compressed, Gzip) {
    check_format("gzip -c");
}

TEST_F(Compressed, Zstd) {
    check_format("zstd -qc");
}

TEST_F(Compressed, ParallelZstd) {
    check_format("pzstd -qc -p 1");
}

TEST_F(Compressed, Xz) {
    check_format("xz -c -1");
}

TEST_F(Compressed, Bzip2) {
    check_format("bzip2 -c -1");
}

TEST_F(Compressed, Lz4) {
    check_format("lz4 -qc -9 -B4");
}

TEST_F(Compressed, GzipMayBePaddedAndMustMatchItsChecksum) {
    const std::string text = sample_text(1000);
    std::string stored = filter_through("gzip -c", text);
    const Contents padded = read_back(stored + std::string(512, '\0'));
    EXPECT_EQ(padded.text, text);
    EXPECT_FALSE(padded.cut_short);
    EXPECT_EQ(read_back(stored.substr(0, stored.size() - 8)).text, text);

    stored[stored.size() - 8] ^= 1; // RFC 1952 ends a member with its CRC and its length
    EXPECT_TRUE(mentions(error_of([&] { read_back(stored); }), "data is invalid"));
}

TEST_F(Compressed, AFileThatLacksOnlyItsLastByteGivesAllItsData) {
    const std::string text = sample_text(1000);
    for (const char *command : {"gzip -c", "xz -c", "zstd -qc"}) {
        const std::string stored = filter_through(command, text);
        const Contents part = read_back(stored.substr(0, stored.size() - 1));
        EXPECT_EQ(part.text, text) << command;
        EXPECT_TRUE(part.cut_short) << command;
    }
}

TEST_F(Compressed, ZstdMayHaveALongWindow) {
    const std::string text = sample_text(1000);
    EXPECT_EQ(read_back(filter_through("zstd -qc --long=30", text)).text, text);
}

TEST(InputFile, APlainFileOfAnySizeIsReadWholeAndHasNoLimit) {
    for (const size_t bytes : {0, 1, 13, 300'000}) {
        const Contents plain = read_back(sample_text(bytes), {10});
        EXPECT_TRUE(plain.text == sample_text(bytes));
        EXPECT_FALSE(plain.cut_short);
    }
}

TEST(InputFile, StopsWhileItWaitsForAPipe) {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    const Descriptor reader(ends[0]);
    const Descriptor writer(ends[1]);
    std::string text = sample_text(100);
    ASSERT_EQ(write(writer, text.data(), text.size()), 100);

    std::atomic<bool> stop{false};
    InputFile input(concat("/proc/self/fd/", ends[0]), "trace", {0, &stop});
    EXPECT_EQ(input.read(text.data(), text.size()), 100U);
    std::thread stopper([&] { stop = true; });
    EXPECT_THROW(input.read(text.data(), 1), Interrupted);
    stopper.join();
}

TEST(TextFile, AByteOrderMarkChoosesTheEncoding) {
    using namespace std::string_literals;
    const auto read = [](const std::string &stored) {
        return read_text(TempFile(stored).path, {"text", 100});
    };
    for (const std::string &stored : {"x\xc3\xa9\n"s, "\xef\xbb\xbfx\xc3\xa9\n"s,
                                      "\xff\xfex\0\xe9\0\n\0"s, "\xfe\xff\0x\0\xe9\0\n"s})
        EXPECT_EQ(read(stored), "x\xc3\xa9\n");
    EXPECT_TRUE(mentions(error_of([&] { read("\xff\xfe\0\xdcx\0"s); }), "from UTF-16"));
}

} // namespace
} // namespace nearslice
