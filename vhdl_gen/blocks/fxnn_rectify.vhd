-- min(x, CAP) shifted left above THRESHOLD, and slope * (x - THRESHOLD) elsewhere.
-- The slopes repeat after BEATS beats.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_rectify is
  generic (
    LANES       : positive;
    IN_WIDTH    : positive;
    IN_SIGNED   : boolean;
    OUT_WIDTH   : positive;
    SHIFT       : natural;
    BEATS       : positive;
    SLOPE_WIDTH : positive;
    SLOPES      : integer_array;
    LIMIT_WIDTH : positive;
    THRESHOLD   : integer_array;
    CAP         : integer_array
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
end entity fxnn_rectify;

architecture rtl of fxnn_rectify is
  constant WIDTH : positive := larger(IN_WIDTH + 1, LIMIT_WIDTH) + 1;
  constant KNEE  : signed(WIDTH - 1 downto 0) := resize(value_of(THRESHOLD, 0, LIMIT_WIDTH), WIDTH);
  constant TOP   : signed(WIDTH - 1 downto 0) := resize(value_of(CAP, 0, LIMIT_WIDTH), WIDTH);

  signal advance : std_logic_vector(1 to 2);
  signal beat    : natural range 0 to BEATS - 1 := 0;
  signal factors : std_logic_vector(LANES * SLOPE_WIDTH - 1 downto 0);
begin
  control : entity work.fxnn_pipeline
    generic map (
      STAGES => 2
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

  slope_memory : entity work.fxnn_memory
    generic map (
      DEPTH  => BEATS,
      LANES  => LANES,
      WIDTH  => SLOPE_WIDTH,
      VALUES => SLOPES
    )
    port map (
      clk     => clk,
      enable  => advance(1),
      address => beat,
      data    => factors
    );

  count : process (clk)
  begin
    if rising_edge(clk) then
      if rst = '1' then
        beat <= 0;
      elsif advance(1) = '1' then
        beat <= next_count(beat, BEATS);
      end if;
    end if;
  end process count;

  each_lane : for lane in 0 to LANES - 1 generate
    signal above          : boolean;
    signal capped, excess : signed(WIDTH - 1 downto 0);
    signal result         : signed(OUT_WIDTH - 1 downto 0);
  begin
    rectify : process (clk)
      variable x : signed(WIDTH - 1 downto 0);
    begin
      if rising_edge(clk) then
        if advance(1) = '1' then
          x      := resize(lane_of(in_data, lane, IN_WIDTH, IN_SIGNED), WIDTH);
          above  <= x > KNEE;
          excess <= x - KNEE;
          capped <= x;
          if x > TOP then
            capped <= TOP;
          end if;
        end if;
        if advance(2) = '1' then
          if above then
            result <= shift_left(wrapped(capped, OUT_WIDTH), SHIFT);
          else
            result <= wrapped(excess * lane_of(factors, lane, SLOPE_WIDTH), OUT_WIDTH);
          end if;
        end if;
      end if;
    end process rectify;

    out_data((lane + 1) * OUT_WIDTH - 1 downto lane * OUT_WIDTH) <= std_logic_vector(result);
  end generate each_lane;
end architecture rtl;
