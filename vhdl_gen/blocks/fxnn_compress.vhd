-- A number from zero up as the bits of a small float, rounded down: exponent * 2^MANTISSA_BITS + number / 2^exponent.
-- Each stage finds one bit of the exponent, from the highest down, and shifts the number by as much.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_compress is
  generic (
    LANES         : positive;
    IN_WIDTH      : positive;
    IN_SIGNED     : boolean;
    OUT_WIDTH     : positive;
    NUMBER_BITS   : positive;  -- No input needs more.
    MANTISSA_BITS : positive;  -- After the leading one
    LATENCY       : integer := ANY_LATENCY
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
end entity fxnn_compress;

architecture rtl of fxnn_compress is
  constant KEPT   : positive := MANTISSA_BITS + 1;
  constant STAGES : positive := larger(ceil_log(larger(NUMBER_BITS - KEPT, 0) + 1), 1);

  -- The bits that the number can have with so many stages to come.
  function bits_before (stages_left : natural) return positive is
  begin
    return KEPT + 2 ** stages_left - 1;
  end function bits_before;

  subtype number_type is unsigned(bits_before(STAGES) - 1 downto 0);
  subtype exponent_type is unsigned(STAGES - 1 downto 0);
  type number_array is array (0 to STAGES) of number_type;
  type exponent_array is array (0 to STAGES) of exponent_type;

  signal advance : std_logic_vector(1 to STAGES);

  constant IS_ON_TIME : boolean := has_latency("fxnn_compress", LATENCY, advance'length);
begin
  control : entity work.fxnn_pipeline
    generic map (
      STAGES => STAGES
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => in_valid,
      in_ready  => in_ready,
      out_valid => out_valid,
      out_ready => out_ready,
      advance   => advance
    );

  each_lane : for lane in 0 to LANES - 1 generate
    signal numbers   : number_array;
    signal exponents : exponent_array;
    signal result    : unsigned(STAGES + KEPT - 1 downto 0);
  begin
    numbers(0)   <= resize(unsigned(in_data(lane * IN_WIDTH + NUMBER_BITS - 1 downto lane * IN_WIDTH)), number_type'length);
    exponents(0) <= (others => '0');

    each_stage : for stage in 1 to STAGES generate
      constant SHIFT : positive := 2 ** (STAGES - stage);
      constant BITS  : positive := bits_before(STAGES - stage);

      signal number   : unsigned(BITS - 1 downto 0) := (others => '0');
      signal exponent : exponent_type               := (others => '0');
    begin
      numbers(stage)   <= resize(number, number_type'length);
      exponents(stage) <= exponent;

      search : process (clk)
      begin
        if rising_edge(clk) then
          if advance(stage) = '1' then
            number   <= numbers(stage - 1)(BITS - 1 downto 0);
            exponent <= exponents(stage - 1);
            if numbers(stage - 1)(BITS + SHIFT - 1 downto BITS) /= 0 then
              number   <= numbers(stage - 1)(BITS + SHIFT - 1 downto SHIFT);
              exponent <= exponents(stage - 1) or to_unsigned(SHIFT, STAGES);
            end if;
          end if;
        end if;
      end process search;
    end generate each_stage;

    result <= shift_left(resize(exponents(STAGES), result'length), MANTISSA_BITS) + numbers(STAGES)(KEPT - 1 downto 0);
    out_data((lane + 1) * OUT_WIDTH - 1 downto lane * OUT_WIDTH) <= std_logic_vector(resize(result, OUT_WIDTH));
  end generate each_lane;
end architecture rtl;
