-- As fxnn_scale, for one value in every STEPS cycles, on a multiplier that is as many times narrower.
-- Each factor is listed as STEPS signed digits, the highest first, and a step multiplies by one of them.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_slow_scale is
  generic (
    IN_WIDTH     : positive;
    IN_SIGNED    : boolean;
    OUT_WIDTH    : positive;
    DROPPED      : natural;
    BEATS        : positive;  -- After which the channels repeat
    STEPS        : positive;
    DIGIT_WIDTH  : positive;
    DIGITS       : integer_array;
    ADDEND_WIDTH : positive;
    ADDENDS      : integer_array;
    STYLE        : string;
    ADDEND_STYLE : string;
    IN_LOGIC     : boolean := false;
    LIMITS       : operand_limits := NO_LIMITS;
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
end entity fxnn_slow_scale;

architecture rtl of fxnn_slow_scale is
  constant WIDTH       : positive := OUT_WIDTH + DROPPED;
  constant ON_DSPS     : positive := 1 + product_stages(width_with_sign(IN_WIDTH, IN_SIGNED), DIGIT_WIDTH, LIMITS);
  constant MULTIPLYING : positive := choose(IN_LOGIC, logic_product_stages(DIGIT_WIDTH), ON_DSPS);

  signal advance                      : std_logic_vector(1 to 1 + MULTIPLYING);
  signal step                         : natural range 0 to STEPS - 1 := 0;
  signal is_last                      : std_logic_vector(advance'range);  -- The stage holds a value's last step.
  signal offered, has_room            : std_logic;
  signal value                        : std_logic_vector(in_data'range);
  signal digit                        : std_logic_vector(DIGIT_WIDTH - 1 downto 0);
  signal product                      : std_logic_vector(IN_WIDTH + DIGIT_WIDTH - 1 downto 0);
  signal product_valid, product_ready : std_logic;
  signal completes                    : std_logic;
  signal total                        : std_logic_vector(WIDTH - 1 downto 0);
  signal total_valid, total_ready     : std_logic;
  signal addend                       : std_logic_vector(ADDEND_WIDTH - 1 downto 0);
  signal advance_sum                  : std_logic_vector(1 to 1);

  constant IS_ON_TIME : boolean := has_latency("fxnn_slow_scale", LATENCY, STEPS - 1 + advance'length + 2);
begin
  offered   <= in_valid or to_logic(step /= 0);
  in_ready  <= has_room and to_logic(step = 0);
  completes <= product_valid and product_ready and is_last(is_last'high);

  control : entity work.fxnn_pipeline
    generic map (
      STAGES => advance'length
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => offered,
      in_ready  => has_room,
      out_valid => product_valid,
      out_ready => product_ready,
      advance   => advance
    );

  digit_words : entity work.fxnn_constants
    generic map (
      BEATS  => BEATS * STEPS,
      LANES  => 1,
      WIDTH  => DIGIT_WIDTH,
      VALUES => DIGITS,
      STYLE  => STYLE
    )
    port map (
      clk  => clk,
      rst  => rst,
      step => advance(1),
      data => digit
    );

  multiplier : entity work.fxnn_product_array
    generic map (
      SUMS          => 1,
      SHARERS       => 1,
      NEURONS       => 1,
      TERMS         => 1,
      IN_WIDTH      => IN_WIDTH,
      IN_SIGNED     => IN_SIGNED,
      WEIGHT_WIDTH  => DIGIT_WIDTH,
      PRODUCT_WIDTH => product'length,
      LIMITS        => LIMITS,
      DSPS          => 0,
      PACKED        => choose(IN_LOGIC, 1, 0),
      SPACING       => product'length,
      STAGES        => MULTIPLYING
    )
    port map (
      clk      => clk,
      advance  => advance(2 to advance'high),
      inputs   => value,
      weights  => digit,
      products => product
    );

  accumulator : entity work.fxnn_reduce
    generic map (
      MAXIMUM   => false,
      TAPS      => STEPS,
      WORDS     => 1,
      LANES     => 1,
      IN_WIDTH  => product'length,
      IN_SIGNED => true,
      OUT_WIDTH => WIDTH,
      SHIFT     => DIGIT_WIDTH,
      LATENCY   => 1
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => product_valid,
      in_ready  => product_ready,
      in_data   => product,
      out_valid => total_valid,
      out_ready => total_ready,
      out_data  => total
    );

  addend_words : entity work.fxnn_constants
    generic map (
      BEATS  => BEATS,
      LANES  => 1,
      WIDTH  => ADDEND_WIDTH,
      VALUES => ADDENDS,
      STYLE  => ADDEND_STYLE
    )
    port map (
      clk  => clk,
      rst  => rst,
      step => completes,
      data => addend
    );

  sum_control : entity work.fxnn_pipeline
    generic map (
      STAGES => 1
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => total_valid,
      in_ready  => total_ready,
      out_valid => out_valid,
      out_ready => out_ready,
      advance   => advance_sum
    );

  scale : process (clk)
    variable sum : signed(WIDTH - 1 downto 0);
  begin
    if rising_edge(clk) then
      if advance(1) = '1' then
        if step = 0 then
          value <= in_data;
        end if;
        step       <= next_count(step, STEPS);
        is_last(1) <= to_logic(step = STEPS - 1);
      end if;
      for stage in 2 to advance'high loop
        if advance(stage) = '1' then
          is_last(stage) <= is_last(stage - 1);
        end if;
      end loop;
      if advance_sum(1) = '1' then
        sum      := signed(total) + wrapped(signed(addend), WIDTH);
        out_data <= std_logic_vector(sum(WIDTH - 1 downto DROPPED));
      end if;
      if rst = '1' then
        step <= 0;
      end if;
    end if;
  end process scale;
end architecture rtl;
