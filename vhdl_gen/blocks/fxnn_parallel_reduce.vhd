-- The sum or the maximum of the TAPS pixels in a beat, channel by channel. Each stage halves their number.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_parallel_reduce is
  generic (
    MAXIMUM   : boolean;
    TAPS      : positive;
    CHANNELS  : positive;
    IN_WIDTH  : positive;
    IN_SIGNED : boolean;
    OUT_WIDTH : positive;
    LATENCY   : integer := ANY_LATENCY
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(TAPS * CHANNELS * IN_WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(CHANNELS * OUT_WIDTH - 1 downto 0)
  );
end entity fxnn_parallel_reduce;

architecture rtl of fxnn_parallel_reduce is
  constant STAGES : positive := larger(ceil_log(TAPS), 1);
  constant WIDTH  : positive := width_with_sign(IN_WIDTH, IN_SIGNED);

  signal advance : std_logic_vector(1 to STAGES);

  constant IS_ON_TIME : boolean := has_latency("fxnn_parallel_reduce", LATENCY, STAGES);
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

  each_channel : for channel in 0 to CHANNELS - 1 generate
    signal values : std_logic_vector(TAPS * WIDTH - 1 downto 0);
    signal result : signed(choose(MAXIMUM, WIDTH, OUT_WIDTH - 1) downto 0);
  begin
    each_tap : for tap in 0 to TAPS - 1 generate
      values((tap + 1) * WIDTH - 1 downto tap * WIDTH) <=
        std_logic_vector(lane_of(in_data, tap * CHANNELS + channel, IN_WIDTH, IN_SIGNED));
    end generate each_tap;

    out_data((channel + 1) * OUT_WIDTH - 1 downto channel * OUT_WIDTH) <= std_logic_vector(wrapped(result, OUT_WIDTH));

    greatest : if MAXIMUM generate
      tree : entity work.fxnn_maximum_tree
        generic map (
          LANES     => TAPS,
          WIDTH     => WIDTH,
          IS_SIGNED => true,
          STAGES    => STAGES
        )
        port map (
          clk      => clk,
          advance  => advance,
          data     => values,
          greatest => result,
          winner   => open
        );
    end generate greatest;

    total : if not MAXIMUM generate
      tree : entity work.fxnn_adder_tree
        generic map (
          TERMS     => TAPS,
          WIDTH     => WIDTH,
          SUM_WIDTH => OUT_WIDTH,
          RADIX     => 2,
          STAGES    => STAGES
        )
        port map (
          clk     => clk,
          advance => advance,
          addends => values,
          sum     => result
        );
    end generate total;
  end generate each_channel;
end architecture rtl;
