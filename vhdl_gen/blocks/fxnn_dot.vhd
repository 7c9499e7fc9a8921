-- Sums of products with a bias, on shared multipliers: a dense layer, or a convolution behind a line buffer.
--
-- In each pass, STEPS beats of IN_LANES inputs make AT_ONCE sums. All NEURONS take several passes, for which the
-- block in front sends the inputs again. With GROUPS > 1, each share of the sums reads its own share of the lanes.
-- With PIXELS > 1, a beat holds the inputs of so many pixels, which one pass completes. Those past the end of a row of
-- COLUMNS are dropped.
-- The weights come from a memory outside, a word for each pass and step, whose stages load on weights_enable.
-- If RELOADABLE, the biases come from outside too.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_dot is
  generic (
    NEURONS      : positive;
    AT_ONCE      : positive;
    STEPS        : positive;
    GROUPS       : positive := 1;
    PIXELS       : positive := 1;
    COLUMNS      : positive := 1;
    IN_LANES     : positive;
    IN_WIDTH     : positive;
    IN_SIGNED    : boolean;
    OUT_LANES    : positive;
    OUT_WIDTH    : positive;
    SHIFT_ADD    : product_rule := EXACT;
    WEIGHT_WIDTH : positive;
    BIAS_WIDTH   : positive;
    BIAS         : integer_array := (0 => 0);
    BIAS_FILE    : string := "";
    BIAS_STYLE   : string;
    RELOADABLE   : boolean := false;
    LIMITS       : operand_limits := NO_LIMITS;
    DSPS         : natural := 0;  -- These three are as in fxnn_product_array.
    PACKED       : natural := 0;
    SPACING      : natural := 0;
    DEEP         : boolean := false;
    LATENCY      : integer := ANY_LATENCY
  );
  port (
    clk             : in  std_logic;
    rst             : in  std_logic;
    in_valid        : in  std_logic;
    in_ready        : out std_logic;
    in_data         : in  std_logic_vector(IN_LANES * IN_WIDTH - 1 downto 0);
    out_valid       : out std_logic;
    out_ready       : in  std_logic;
    out_data        : out std_logic_vector(OUT_LANES * OUT_WIDTH - 1 downto 0);
    weights_enable  : out std_logic_vector(1 to choose(DEEP, 2, 1));
    weights_address : out natural range 0 to STEPS * ((NEURONS + AT_ONCE - 1) / AT_ONCE) - 1;
    weights_data    : in  std_logic_vector(AT_ONCE * IN_LANES / (GROUPS * PIXELS) * WEIGHT_WIDTH - 1 downto 0);
    bias_enable     : out std_logic_vector(1 to 1);
    bias_address    : out natural range 0 to NEURONS / OUT_LANES - 1;
    bias_data       : in  std_logic_vector(OUT_LANES * BIAS_WIDTH - 1 downto 0) := (others => '0')
  );
end entity fxnn_dot;

architecture rtl of fxnn_dot is
  constant TERMS        : positive := IN_LANES / (GROUPS * PIXELS);
  constant SUMS         : positive := AT_ONCE * PIXELS;
  constant WORDS        : positive := STEPS * ((NEURONS + AT_ONCE - 1) / AT_ONCE);
  constant OUT_BEATS    : positive := NEURONS / OUT_LANES;
  constant SIGNED_WIDTH : positive := width_with_sign(IN_WIDTH, IN_SIGNED);
  constant RADIX        : positive := choose(DEEP, 2, 4);

  constant PRODUCT_WIDTH : positive :=
    choose(PACKED > 0, IN_WIDTH + WEIGHT_WIDTH, width_of_product(SIGNED_WIDTH, WEIGHT_WIDTH, SHIFT_ADD));

  function multiplying_stages return positive is
  begin
    if PACKED = 0 then
      return 1 + product_stages(operand_width(SIGNED_WIDTH, SHIFT_ADD), WEIGHT_WIDTH, LIMITS);
    elsif DSPS / IN_LANES * PACKED < AT_ONCE / GROUPS then
      return logic_product_stages(WEIGHT_WIDTH);
    end if;
    return 3;
  end function multiplying_stages;

  -- The stage after which each part is done.
  constant FETCHED    : positive := weights_enable'length;
  constant MULTIPLIED : positive := FETCHED + multiplying_stages;
  constant ADDED      : positive := MULTIPLIED + ceil_log(TERMS, RADIX);

  signal advance                      : std_logic_vector(1 to ADDED);
  signal word                         : natural range 0 to WORDS - 1 := 0;
  signal early_inputs, waiting_inputs : std_logic_vector(in_data'range);
  signal products                     : std_logic_vector(SUMS * TERMS * PRODUCT_WIDTH - 1 downto 0);
  signal step_valid, step_ready       : std_logic;
  signal sums_valid, sums_ready       : std_logic;
  signal step_data, sums_data         : std_logic_vector(SUMS * OUT_WIDTH - 1 downto 0);
  signal serial_valid, serial_ready   : std_logic;
  signal serial_data                  : std_logic_vector(out_data'range);
  signal plain_valid, plain_ready     : std_logic;
  signal plain_data, early_sums       : std_logic_vector(out_data'range);
  signal waiting_sums                 : std_logic_vector(out_data'range);
  signal advance_bias                 : std_logic_vector(1 to FETCHED + 1);
  signal beat                         : natural range 0 to OUT_BEATS - 1 := 0;
  signal stored_biases, held_biases   : std_logic_vector(OUT_LANES * BIAS_WIDTH - 1 downto 0);
  signal biases                       : std_logic_vector(OUT_LANES * BIAS_WIDTH - 1 downto 0);

  -- The accumulators and the serializer take a cycle each.
  constant IS_ON_TIME : boolean := has_latency("fxnn_dot", LATENCY, advance'length + 2 + advance_bias'length);
begin
  weights_enable  <= advance(1 to FETCHED);
  weights_address <= word;
  bias_enable     <= advance_bias(1 to 1);
  bias_address    <= beat;
  biases          <= held_biases when DEEP else stored_biases;

  control : entity work.fxnn_pipeline
    generic map (
      STAGES      => advance'length,
      LOOKS_AHEAD => DEEP and PACKED > 0
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => in_valid,
      in_ready  => in_ready,
      out_valid => step_valid,
      out_ready => step_ready,
      advance   => advance
    );

  fetch : process (clk)
  begin
    if rising_edge(clk) then
      if advance(1) = '1' then
        early_inputs <= in_data;
        word         <= next_count(word, WORDS);
      end if;
      if advance(FETCHED) = '1' then
        waiting_inputs <= in_data;
        if DEEP then
          waiting_inputs <= early_inputs;
        end if;
      end if;
      if rst = '1' then
        word <= 0;
      end if;
    end if;
  end process fetch;

  multipliers : entity work.fxnn_product_array
    generic map (
      SUMS          => SUMS,
      SHARERS       => AT_ONCE / GROUPS,
      NEURONS       => AT_ONCE,
      TERMS         => TERMS,
      IN_WIDTH      => IN_WIDTH,
      IN_SIGNED     => IN_SIGNED,
      WEIGHT_WIDTH  => WEIGHT_WIDTH,
      PRODUCT_WIDTH => PRODUCT_WIDTH,
      SHIFT_ADD     => SHIFT_ADD,
      LIMITS        => LIMITS,
      DSPS          => DSPS,
      PACKED        => PACKED,
      SPACING       => SPACING,
      STAGES        => MULTIPLIED - FETCHED
    )
    port map (
      clk      => clk,
      advance  => advance(FETCHED + 1 to MULTIPLIED),
      inputs   => waiting_inputs,
      weights  => weights_data,
      products => products
    );

  each_sum : for sum in 0 to SUMS - 1 generate
    signal addends : std_logic_vector(TERMS * PRODUCT_WIDTH - 1 downto 0);
    signal total   : signed(OUT_WIDTH - 1 downto 0);
  begin
    addends <= products((sum + 1) * addends'length - 1 downto sum * addends'length);

    one_term : if TERMS = 1 generate
      total <= wrapped(signed(addends), OUT_WIDTH);
    end generate one_term;

    several_terms : if TERMS > 1 generate
      tree : entity work.fxnn_adder_tree
        generic map (
          TERMS     => TERMS,
          WIDTH     => PRODUCT_WIDTH,
          SUM_WIDTH => OUT_WIDTH,
          RADIX     => RADIX,
          STAGES    => ADDED - MULTIPLIED
        )
        port map (
          clk     => clk,
          advance => advance(MULTIPLIED + 1 to ADDED),
          addends => addends,
          sum     => total
        );
    end generate several_terms;

    step_data((sum + 1) * OUT_WIDTH - 1 downto sum * OUT_WIDTH) <= std_logic_vector(total);
  end generate each_sum;

  accumulators : entity work.fxnn_reduce
    generic map (
      MAXIMUM   => false,
      TAPS      => STEPS,
      WORDS     => 1,
      LANES     => SUMS,
      IN_WIDTH  => OUT_WIDTH,
      IN_SIGNED => true,
      OUT_WIDTH => OUT_WIDTH,
      LATENCY   => 1
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => step_valid,
      in_ready  => step_ready,
      in_data   => step_data,
      out_valid => sums_valid,
      out_ready => sums_ready,
      out_data  => sums_data
    );

  serializer : entity work.fxnn_serializer
    generic map (
      PARTS   => SUMS / OUT_LANES,
      TOTAL   => COLUMNS * OUT_BEATS,
      WIDTH   => OUT_LANES * OUT_WIDTH,
      LATENCY => 1
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => sums_valid,
      in_ready  => sums_ready,
      in_data   => sums_data,
      out_valid => serial_valid,
      out_ready => serial_ready,
      out_data  => serial_data
    );

  -- A stall must reach the weight memory, which can lie all over the chip, so it starts from a register here.
  stall_register : entity work.fxnn_skid
    generic map (
      WIDTH   => OUT_LANES * OUT_WIDTH,
      LATENCY => 0
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => serial_valid,
      in_ready  => serial_ready,
      in_data   => serial_data,
      out_valid => plain_valid,
      out_ready => plain_ready,
      out_data  => plain_data
    );

  bias_control : entity work.fxnn_pipeline
    generic map (
      STAGES => advance_bias'length
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => plain_valid,
      in_ready  => plain_ready,
      out_valid => out_valid,
      out_ready => out_ready,
      advance   => advance_bias
    );

  outer_biases : if RELOADABLE generate
    stored_biases <= bias_data;
  end generate outer_biases;

  own_biases : if not RELOADABLE generate
    bias_memory : entity work.fxnn_memory
      generic map (
        DEPTH     => OUT_BEATS,
        LANES     => OUT_LANES,
        WIDTH     => BIAS_WIDTH,
        VALUES    => BIAS,
        FILE_NAME => BIAS_FILE,
        STYLE     => BIAS_STYLE
      )
      port map (
        clk     => clk,
        enable  => advance_bias(1),
        address => beat,
        data    => stored_biases
      );
  end generate own_biases;

  add_bias : process (clk)
  begin
    if rising_edge(clk) then
      if advance_bias(1) = '1' then
        early_sums <= plain_data;
        beat       <= next_count(beat, OUT_BEATS);
      end if;
      if advance_bias(FETCHED) = '1' then
        held_biases  <= stored_biases;
        waiting_sums <= plain_data;
        if DEEP then
          waiting_sums <= early_sums;
        end if;
      end if;
      if advance_bias(FETCHED + 1) = '1' then
        for lane in 0 to OUT_LANES - 1 loop
          out_data((lane + 1) * OUT_WIDTH - 1 downto lane * OUT_WIDTH) <= std_logic_vector(
            lane_of(waiting_sums, lane, OUT_WIDTH) + wrapped(lane_of(biases, lane, BIAS_WIDTH), OUT_WIDTH));
        end loop;
      end if;
      if rst = '1' then
        beat <= 0;
      end if;
    end if;
  end process add_bias;
end architecture rtl;
