-- Makes a result of each sum: (sum + bias) * multiplier + addend, shifted, rounded and clamped.
-- Bias, multiplier and shift come from the channel's record. The other operand may stand in for one of the three terms.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_npu_pkg.all;

entity fxnn_npu_epilogue is
  generic (
    CORE  : core_type;
    STYLE : string
  );
  port (
    clk         : in  std_logic;
    rst         : in  std_logic;
    instruction : in  instruction_type;
    start       : in  std_logic;
    coming      : in  step_type;  -- A cycle before its sum
    sum         : in  signed(CORE.sum_bits - 1 downto 0);
    other       : in  signed(CORE.sum_bits - 1 downto 0);
    loads       : in  std_logic_vector(0 to beats_of(record_bits(CORE), CORE) - 1);  -- The beat of a record
    load_at     : in  unsigned(ceil_log(CORE.channels) - 1 downto 0);
    loaded      : in  unsigned(8 * CORE.beat_bytes - 1 downto 0);
    valid       : out std_logic;
    result      : out signed(CORE.sum_bits - 1 downto 0);
    then_comes  : out sequel
  );
end entity fxnn_npu_epilogue;

architecture rtl of fxnn_npu_epilogue is
  constant SUM_BITS : positive := CORE.sum_bits;

  signal channel             : unsigned(load_at'range) := (others => '0');
  signal reading_at, writing : natural range 0 to CORE.channels - 1;
  signal channel_record      : unsigned(loads'length * loaded'length - 1 downto 0);
  signal present             : step_type := NO_STEP;
  signal has_operands        : std_logic := '0';
  signal x, addend           : signed(SUM_BITS - 1 downto 0) := (others => '0');
  signal multiplier          : signed(MULTIPLIER_BITS - 1 downto 0) := (others => '0');
  signal tag, product_tag    : unsigned(SHIFT_BITS + sequel'length - 1 downto 0) := (others => '0');
  signal has_product         : std_logic;
  signal exact_value         : signed(SUM_BITS + MULTIPLIER_BITS - 1 downto 0);
  signal rounding            : step_array(1 to 4) := (others => NO_STEP);
begin
  reading_at <= to_integer(channel);
  writing    <= to_integer(load_at);

  each_beat : for beat in loads'range generate
    signal is_loaded : boolean;
  begin
    is_loaded <= loads(beat) = '1';

    memory : entity work.fxnn_ram
      generic map (
        DEPTH => CORE.channels,
        WIDTH => loaded'length,
        STYLE => STYLE
      )
      port map (
        clk      => clk,
        writes   => is_loaded,
        write_at => writing,
        written  => loaded,
        read_at  => reading_at,
        word     => channel_record((beat + 1) * loaded'length - 1 downto beat * loaded'length)
      );
  end generate each_beat;

  choose_operands : process (clk)
    variable bias : signed(SUM_BITS - 1 downto 0);
  begin
    if rising_edge(clk) then
      if start = '1' or (coming.valid = '1' and coming.then_comes /= NEXT_CHANNEL) then
        channel <= instruction.channels_at(channel'range);
      elsif coming.valid = '1' and instruction.is_per_channel then
        channel <= channel + 1;
      end if;
      present      <= coming;
      has_operands <= present.valid;

      if present.valid = '1' or CORE.pace = 1 then
        bias       := signed(channel_record(bias'range));
        multiplier <= signed(channel_record(SUM_BITS + MULTIPLIER_BITS - 1 downto SUM_BITS));
        addend     <= instruction.addend(addend'range);
        if instruction.other_is_bias then
          bias := other;
        end if;
        if instruction.other_is_multiplier then
          multiplier <= other(multiplier'range);
        end if;
        if instruction.other_is_addend then
          addend <= other;
        end if;
        x   <= sum + bias;
        tag <= present.then_comes & channel_record(record_bits(CORE) - 1 downto SUM_BITS + MULTIPLIER_BITS);
      end if;

      rounding(1) <= (has_product, '0', '0', product_tag(product_tag'high downto SHIFT_BITS));
      for stage in 2 to rounding'high loop
        rounding(stage) <= rounding(stage - 1);
      end loop;
      if rst = '1' then
        present.valid <= '0';
        has_operands  <= '0';
        for stage in rounding'range loop
          rounding(stage).valid <= '0';
        end loop;
      end if;
    end if;
  end process choose_operands;

  multiply : entity work.fxnn_npu_multiplier
    generic map (
      CORE     => CORE,
      TAG_BITS => tag'length
    )
    port map (
      clk        => clk,
      rst        => rst,
      in_valid   => has_operands,
      x          => x,
      multiplier => multiplier,
      addend     => addend,
      in_tag     => tag,
      out_valid  => has_product,
      result     => exact_value,
      out_tag    => product_tag
    );

  round : entity work.fxnn_npu_rounder
    generic map (
      CORE => CORE
    )
    port map (
      clk         => clk,
      instruction => instruction,
      exact_value => exact_value,
      shift       => product_tag(SHIFT_BITS - 1 downto 0),
      result      => result
    );

  valid      <= rounding(4).valid;
  then_comes <= rounding(4).then_comes;
end architecture rtl;
