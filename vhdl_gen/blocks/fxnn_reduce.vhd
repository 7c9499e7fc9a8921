-- The sum or the maximum of TAPS pixels in a row, channel by channel. A pixel takes WORDS beats.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_reduce is
  generic (
    MAXIMUM   : boolean;
    TAPS      : positive;
    WORDS     : positive;
    LANES     : positive;
    IN_WIDTH  : positive;
    IN_SIGNED : boolean;
    OUT_WIDTH : positive;
    SHIFT     : natural := 0;  -- A sum so far is shifted left by so many bits before each addition.
    STYLE     : string := "auto";
    LATENCY   : integer := ANY_LATENCY
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(LANES * IN_WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(LANES * OUT_WIDTH - 1 downto 0)
  );
end entity fxnn_reduce;

architecture rtl of fxnn_reduce is
  subtype word_type is std_logic_vector(LANES * OUT_WIDTH - 1 downto 0);

  signal latest, so_far : word_type;
  signal word           : natural range 0 to WORDS - 1 := 0;
  signal tap            : natural range 0 to TAPS - 1  := 0;
  signal first          : boolean                      := true;
  signal valid          : std_logic                    := '0';
  signal ready          : std_logic;

  -- A sum starts from zero and is fed back, which is the form that a DSP block's accumulator has.
  function combined (data, earlier : std_logic_vector; starts : boolean) return word_type is
    variable value, before : signed(OUT_WIDTH - 1 downto 0);
    variable results       : word_type;
  begin
    for lane in 0 to LANES - 1 loop
      value  := wrapped(lane_of(data, lane, IN_WIDTH, IN_SIGNED), OUT_WIDTH);
      before := lane_of(earlier, lane, OUT_WIDTH);
      if not MAXIMUM then
        if starts or TAPS = 1 then
          before := (others => '0');
        end if;
        value := signed(shift_left(unsigned(before), SHIFT)) + value;
      elsif not starts and lane_of(earlier, lane, OUT_WIDTH, IN_SIGNED) > lane_of(data, lane, IN_WIDTH, IN_SIGNED) then
        value := before;
      end if;
      results((lane + 1) * OUT_WIDTH - 1 downto lane * OUT_WIDTH) := std_logic_vector(value);
    end loop;
    return results;
  end function combined;

  constant IS_ON_TIME : boolean := has_latency("fxnn_reduce", LATENCY, 1);
begin
  ready     <= out_ready or not valid;
  in_ready  <= ready;
  out_valid <= valid;
  out_data  <= latest;

  combine : process (clk)
  begin
    if rising_edge(clk) then
      valid <= valid and not out_ready;
      if in_valid = '1' and ready = '1' then
        latest <= combined(in_data, so_far, first);
        valid  <= to_logic(tap = TAPS - 1);
        word   <= next_count(word, WORDS);
        if word = WORDS - 1 then
          tap   <= next_count(tap, TAPS);
          first <= tap = TAPS - 1;
        end if;
      end if;
      if rst = '1' then
        valid <= '0';
        word  <= 0;
        tap   <= 0;
        first <= true;
      end if;
    end if;
  end process combine;

  one_word : if WORDS = 1 generate
    so_far <= latest;
  end generate one_word;

  -- The next word's result so far is fetched a step ahead.
  several_words : if WORDS > 1 generate
    type word_array is array (0 to WORDS - 1) of word_type;

    signal earlier : word_array;
    attribute ram_style of earlier    : signal is STYLE;
    attribute syn_ramstyle of earlier : signal is STYLE;
  begin
    remember : process (clk)
    begin
      if rising_edge(clk) then
        if in_valid = '1' and ready = '1' then
          earlier(word) <= combined(in_data, so_far, first);
          so_far        <= earlier(next_count(word, WORDS));
        end if;
      end if;
    end process remember;
  end generate several_words;
end architecture rtl;
