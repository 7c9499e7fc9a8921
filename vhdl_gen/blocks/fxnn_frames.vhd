-- Sends overlapping runs of a signal: for each sample, so many FRAMES of SIZE words, which start STRIDE words apart.
-- TAIL words follow the last frame. If it IS_ENDLESS, the samples are one signal, and a sample's first frame starts
-- LEAD words before it. After a reset, those words are the PAST, over and over.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_frames is
  generic (
    SIZE       : positive;
    STRIDE     : positive;
    FRAMES     : positive;
    TAIL       : natural;
    WIDTH      : positive;
    IS_ENDLESS : boolean       := false;
    LEAD       : natural       := 0;
    PAST       : integer_array := (0 => 0);
    DEPTH      : positive;  -- A power of two
    STYLE      : string;
    LATENCY    : integer := ANY_LATENCY
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(WIDTH - 1 downto 0)
  );
end entity fxnn_frames;

architecture rtl of fxnn_frames is
  constant LAST_STRIDE : positive := choose(IS_ENDLESS, STRIDE, SIZE + TAIL);
  constant PAST_WORDS  : positive := PAST'length / choose(WIDTH > 30, (WIDTH + 16) / 16, 1);

  type memory_type is array (0 to DEPTH - 1) of std_logic_vector(WIDTH - 1 downto 0);

  signal ram : memory_type;
  attribute ram_style of ram    : signal is STYLE;
  attribute syn_ramstyle of ram : signal is STYLE;

  -- The words that must have come for this one to go. A sample's first waits for the sample to begin, and its last for
  -- all of it, so that the cycles are those of the design's timetable.
  function wanted_for (word, frame : natural) return positive is
  begin
    if frame = FRAMES - 1 and word = SIZE - 1 then
      return SIZE + TAIL;
    end if;
    return choose(frame = 0 and word = 0, LEAD + 1, word + 1);
  end function wanted_for;

  signal level           : natural range 0 to DEPTH          := LEAD;  -- Words from the frame's first on
  signal wanted          : natural range 0 to SIZE + TAIL    := wanted_for(0, 0);
  signal unheard         : natural range 0 to LEAD           := LEAD;  -- So many of them are the past.
  signal write_at, first : natural range 0 to DEPTH - 1      := 0;
  signal word            : natural range 0 to SIZE - 1       := 0;
  signal frame           : natural range 0 to FRAMES - 1     := 0;
  signal past_word       : natural range 0 to PAST_WORDS - 1 := 0;
  signal writes, is_past : boolean;
  signal has_word        : std_logic;
  signal advance         : std_logic_vector(1 to 2);
  signal stored, silence : std_logic_vector(WIDTH - 1 downto 0);

  constant IS_ON_TIME : boolean := has_latency("fxnn_frames", LATENCY, 1 + advance'length);
begin
  in_ready <= to_logic(level < DEPTH);
  writes   <= in_valid = '1' and level < DEPTH;
  has_word <= to_logic(level >= wanted);

  control : entity work.fxnn_pipeline
    generic map (
      STAGES => 2
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => has_word,
      in_ready  => open,
      out_valid => out_valid,
      out_ready => out_ready,
      advance   => advance
    );

  access_words : process (clk)
  begin
    if rising_edge(clk) then
      if writes then
        ram(write_at) <= in_data;
      end if;
      if advance(1) = '1' then
        stored  <= ram((first + word) mod DEPTH);
        is_past <= word < unheard;
        for place in 0 to PAST_WORDS - 1 loop
          if past_word = place then
            silence <= std_logic_vector(wrapped(value_of(PAST, place, WIDTH + 1), WIDTH));
          end if;
        end loop;
      end if;
      if advance(2) = '1' and is_past then
        out_data <= silence;
      elsif advance(2) = '1' then
        out_data <= stored;
      end if;
    end if;
  end process access_words;

  count : process (clk)
    variable freed : natural range 0 to larger(STRIDE, LAST_STRIDE);
  begin
    if rising_edge(clk) then
      freed := 0;
      if advance(1) = '1' then
        word      <= next_count(word, SIZE);
        past_word <= next_count(past_word, PAST_WORDS);
        wanted    <= wanted_for(next_count(word, SIZE), frame);
        if word = SIZE - 1 then
          freed   := choose(frame = FRAMES - 1, LAST_STRIDE, STRIDE);
          frame   <= next_count(frame, FRAMES);
          wanted  <= wanted_for(0, next_count(frame, FRAMES));
          first   <= (first + freed) mod DEPTH;
          unheard <= larger(unheard - STRIDE, 0);
        end if;
      end if;
      level <= level - freed + choose(writes, 1, 0);
      if writes then
        write_at <= next_count(write_at, DEPTH);
      end if;
      if rst = '1' then
        level     <= LEAD;
        wanted    <= wanted_for(0, 0);
        unheard   <= LEAD;
        write_at  <= 0;
        first     <= (DEPTH - LEAD) mod DEPTH;
        word      <= 0;
        frame     <= 0;
        past_word <= 0;
      end if;
    end if;
  end process count;
end architecture rtl;
