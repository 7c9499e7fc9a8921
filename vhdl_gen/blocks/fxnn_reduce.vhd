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
    OUT_WIDTH : positive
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
  type word_array is array (0 to WORDS - 1) of word_type;

  signal earlier : word_array;
  signal latest  : word_type;
  signal word    : natural range 0 to WORDS - 1 := 0;
  signal tap     : natural range 0 to TAPS - 1  := 0;
  signal first   : boolean                      := true;
  signal valid   : std_logic                    := '0';
  signal ready   : std_logic;
begin
  ready     <= out_ready or not valid;
  in_ready  <= ready;
  out_valid <= valid;
  out_data  <= latest;

  combine : process (clk)
    variable so_far, results : word_type;
    variable value           : signed(OUT_WIDTH downto 0);
  begin
    if rising_edge(clk) then
      valid <= valid and not out_ready;
      if in_valid = '1' and ready = '1' then
        so_far := latest;
        if WORDS > 1 then
          so_far := earlier(word);
        end if;
        for lane in 0 to LANES - 1 loop
          value := wrapped(lane_of(in_data, lane, IN_WIDTH, IN_SIGNED), OUT_WIDTH + 1);
          if not first then
            if not MAXIMUM then
              value := value + lane_of(so_far, lane, OUT_WIDTH, false);
            elsif lane_of(so_far, lane, OUT_WIDTH, IN_SIGNED) > value then
              value := lane_of(so_far, lane, OUT_WIDTH, false);
            end if;
          end if;
          results((lane + 1) * OUT_WIDTH - 1 downto lane * OUT_WIDTH) := std_logic_vector(wrapped(value, OUT_WIDTH));
        end loop;
        latest <= results;
        if WORDS > 1 then
          earlier(word) <= results;
        end if;
        valid <= to_logic(tap = TAPS - 1);
        word  <= next_count(word, WORDS);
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
end architecture rtl;
