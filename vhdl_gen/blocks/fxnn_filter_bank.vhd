-- A filter bank: sums of neighbouring inputs times their weights, one product at a time. Two sums are open at once.
--
-- TERMS lists the products in the order of the inputs. An entry is the weight times 8, plus these flags:
--   4  It is its input's last.
--   2  It belongs to the other open sum than the term before.
--   1  It is its sum's last, so that sum goes out.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_filter_bank is
  generic (
    IN_WIDTH     : positive;
    IN_SIGNED    : boolean;
    OUT_WIDTH    : positive;
    WEIGHT_WIDTH : positive;  -- With no sign
    TERMS        : integer_array;
    BIT_BY_BIT   : boolean;
    LIMITS       : operand_limits := NO_LIMITS;
    STYLE        : string;
    LATENCY      : integer := ANY_LATENCY
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(IN_WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(OUT_WIDTH - 1 downto 0)
  );
end entity fxnn_filter_bank;

architecture rtl of fxnn_filter_bank is
  constant A_WIDTH : positive := width_with_sign(IN_WIDTH, IN_SIGNED);
  constant B_WIDTH : positive := WEIGHT_WIDTH + 1;

  type step_type is (reading, starting, summing);

  signal step                   : step_type                           := reading;
  signal number                 : natural range 0 to TERMS'length - 1 := 0;
  signal term                   : std_logic_vector(WEIGHT_WIDTH + 2 downto 0);
  signal takes_input, is_given  : boolean                             := true;  -- The sum of the term before is empty.
  signal held, a                : signed(A_WIDTH - 1 downto 0);
  signal b                      : signed(B_WIDTH - 1 downto 0);
  signal sum, other, augend     : signed(OUT_WIDTH - 1 downto 0);
  signal start, clears, is_busy : std_logic;
  signal is_summed              : boolean;

  alias ends_input : std_logic is term(2);
  alias swaps      : std_logic is term(1);
  alias ends_sum   : std_logic is term(0);

  constant BUSY_CYCLES : positive := choose(BIT_BY_BIT, B_WIDTH, 1 + product_stages(A_WIDTH, B_WIDTH, LIMITS));
  constant IS_ON_TIME  : boolean  := has_latency("fxnn_filter_bank", LATENCY, 3 + BUSY_CYCLES);
begin
  in_ready  <= to_logic(step = starting and takes_input);
  start     <= to_logic(step = starting and (in_valid = '1' or not takes_input));
  is_summed <= step = summing and is_busy = '0';
  out_valid <= to_logic(is_summed) and ends_sum;
  out_data  <= std_logic_vector(sum);

  a       <= lane_of(in_data, 0, IN_WIDTH, IN_SIGNED) when takes_input else held;
  b       <= signed('0' & term(term'high downto 3));
  clears  <= swaps or to_logic(is_given);
  augend  <= other when swaps = '1' else (others => '0');

  count : process (clk)
  begin
    if rising_edge(clk) then
      if step = reading then
        step <= starting;
      elsif start = '1' then
        step <= summing;
        held <= a;
        if swaps = '1' and is_given then
          other <= (others => '0');
        elsif swaps = '1' then
          other <= sum;
        end if;
      elsif is_summed and (ends_sum = '0' or out_ready = '1') then
        step        <= reading;
        number      <= next_count(number, TERMS'length);
        takes_input <= ends_input = '1';
        is_given    <= ends_sum = '1';
      end if;
      if rst = '1' then
        step        <= reading;
        number      <= 0;
        takes_input <= true;
        is_given    <= true;
        other       <= (others => '0');
      end if;
    end if;
  end process count;

  list : entity work.fxnn_memory
    generic map (
      DEPTH  => TERMS'length,
      LANES  => 1,
      WIDTH  => WEIGHT_WIDTH + 3,
      VALUES => TERMS,
      STYLE  => STYLE
    )
    port map (
      clk     => clk,
      enable  => '1',
      address => number,
      data    => term
    );

  summing_up : entity work.fxnn_slow_sum
    generic map (
      A_WIDTH    => A_WIDTH,
      B_WIDTH    => B_WIDTH,
      SUM_WIDTH  => OUT_WIDTH,
      BIT_BY_BIT => BIT_BY_BIT,
      LIMITS     => LIMITS
    )
    port map (
      clk      => clk,
      rst      => rst,
      start    => start,
      is_first => clears,
      augend   => augend,
      a        => a,
      b        => b,
      b_bits   => B_WIDTH,
      is_busy  => is_busy,
      sum      => sum
    );
end architecture rtl;
