-- A machine that trains three layers of sigmoids, one sample at a time, after Takeya and others.
--
-- Each word from the host has a mode in its top two bits:
--   0 recognize  the inputs in, the outputs out
--   1 learn      the inputs and then the targets in; the outputs from before learning come out
--   2 load       every weight, neuron after neuron, hidden ones first; this clears the momenta
--   3 read back  one word in, every weight out

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_number_pkg.all;
use work.fxnn_backprop_pkg.all;

entity fxnn_backprop is
  generic (
    FORMAT            : number_format;
    SHAPE             : machine_shape;
    RATE              : unsigned;
    MOMENTUM          : unsigned;
    TAYLOR            : unsigned;  -- The sigmoid's denominator: its wide coefficients side by side, highest power first
    SEED              : unsigned(31 downto 0);  -- Unless it is zero, updates in fixed point are rounded at random
    WEIGHT_STYLE      : string;
    LAST_WEIGHT_STYLE : string;
    NOTE_STYLE        : string;
    HOST_STYLE        : string;
    ANSWER_STYLE      : string;
    SAMPLE_STYLE      : string;
    SUM_STYLE         : string
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(FORMAT.width + 2 - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(FORMAT.width - 1 downto 0);
    stage     : out natural range 0 to 8
  );
end entity fxnn_backprop;

architecture rtl of fxnn_backprop is
  constant TERMS      : positive := TAYLOR'length / wide_width(FORMAT) - 1;
  constant LAG        : positive := ring_lag(SHAPE);
  constant DIVIDED_AT : positive := 2 + division_cycles(FORMAT);  -- The step in which a quotient is ready
  constant STOCHASTIC : boolean  := std_logic_vector(SEED) /= x"00000000";
  constant MOST_OWED  : positive := 12;  -- Answers that are under way. Their FIFO must have room for all.

  subtype number is unsigned(FORMAT.width - 1 downto 0);
  subtype wide is unsigned(wide_width(FORMAT) - 1 downto 0);
  type number_array is array (natural range <>) of number;
  type wide_array is array (natural range <>) of wide;

  function coefficients return wide_array is
    constant ALL_BITS : unsigned(TAYLOR'length - 1 downto 0) := TAYLOR;
    variable each     : wide_array(0 to TERMS);
  begin
    for term in each'range loop
      each(term) := unsigned(lane_of(std_logic_vector(ALL_BITS), TERMS - term, wide'length));
    end loop;
    return each;
  end function coefficients;

  function any_of (numbers : number_array) return number is
    variable result : number := (others => '0');
  begin
    for index in numbers'range loop
      result := result or numbers(index);
    end loop;
    return result;
  end function any_of;

  function sends (command : command_type) return boolean is
  begin
    return command.operation = send_output or command.operation = send_weight;
  end function sends;

  constant SERIES : wide_array(0 to TERMS) := coefficients;

  signal commands                : command_row(0 to larger(5, DIVIDED_AT)) := (others => RESTING);
  signal coming                  : command_type;
  signal host_valid, host_ready  : std_logic;
  signal host_data               : std_logic_vector(in_data'range);
  signal answer_valid, is_valid  : std_logic;
  signal answer_data             : std_logic_vector(number'range);
  signal owed                    : natural range 0 to MOST_OWED := 0;
  signal may_send                : boolean;
  signal words                   : number_array(0 to 1) := (others => (others => '0'));  -- From the host, by step
  signal broadcast               : number;
  signal kept_input, partial_sum : number;
  signal addend                  : wide := (others => '0');
  signal noise                   : unsigned(FORMAT.frac_bits - 1 downto 0) := (others => '0');
  signal ring                    : wide_array(0 to SHAPE.unit_count);
  signal answers                 : number_array(0 to SHAPE.unit_count - 1);
  signal keeps_input, keeps_sum  : boolean;
  signal input_at                : natural range 0 to larger(SHAPE.inputs, 2) - 1;
  signal sum_at, new_sum_at      : natural range 0 to larger(SHAPE.hidden, 2) - 1;
begin
  from_host : entity work.fxnn_fifo
    generic map (
      DEPTH => 2 ** ceil_log(SHAPE.inputs + SHAPE.outputs + 2),
      WIDTH => FORMAT.width + 2,
      STYLE => HOST_STYLE
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => in_valid,
      in_ready  => in_ready,
      in_data   => in_data,
      out_valid => host_valid,
      out_ready => host_ready,
      out_data  => host_data
    );

  answer_valid <= to_logic(sends(commands(1)));
  answer_data  <= std_logic_vector(broadcast);
  out_valid    <= is_valid;
  may_send     <= owed /= MOST_OWED;

  to_host : entity work.fxnn_fifo
    generic map (
      DEPTH => 16,
      WIDTH => FORMAT.width,
      STYLE => ANSWER_STYLE
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => answer_valid,
      in_ready  => open,
      in_data   => answer_data,
      out_valid => is_valid,
      out_ready => out_ready,
      out_data  => out_data
    );

  control : entity work.fxnn_backprop_control
    generic map (
      SHAPE         => SHAPE,
      TERMS         => TERMS,
      DIVISION_TIME => division_cycles(FORMAT)
    )
    port map (
      clk        => clk,
      rst        => rst,
      mode       => host_data(FORMAT.width + 1 downto FORMAT.width),
      host_valid => host_valid,
      may_send   => may_send,
      takes_host => host_ready,
      command    => coming,
      stage      => stage
    );

  -- The first pass keeps the sample for the later ones, and for the update.
  keeps_input <= commands(0).operation = accumulate and commands(0).slot = 0;
  input_at    <= smaller(commands(0).index, SHAPE.inputs - 1);

  current_sample : entity work.fxnn_ram
    generic map (
      DEPTH => larger(SHAPE.inputs, 2),
      WIDTH => FORMAT.width,
      STYLE => SAMPLE_STYLE
    )
    port map (
      clk      => clk,
      writes   => keeps_input,
      write_at => input_at,
      written  => words(0),
      read_at  => input_at,
      word     => kept_input
    );

  -- What leaves the ring waits here for the next pass, or for its hidden neuron.
  ring(0)    <= addend;
  keeps_sum  <= commands(4).operation = pass_on and commands(4).index >= LAG;
  new_sum_at <= smaller(larger(commands(4).index - LAG, 0), SHAPE.hidden - 1);
  sum_at     <= smaller(commands(0).index, SHAPE.hidden - 1);

  partial_sums : entity work.fxnn_ram
    generic map (
      DEPTH => larger(SHAPE.hidden, 2),
      WIDTH => FORMAT.width,
      STYLE => SUM_STYLE
    )
    port map (
      clk      => clk,
      writes   => keeps_sum,
      write_at => new_sum_at,
      written  => ring(SHAPE.unit_count)(number'range),
      read_at  => sum_at,
      word     => partial_sum
    );

  broadcast <= MOMENTUM when commands(1).operation = decay else
               RATE when commands(1).operation = times_rate else
               words(1) when commands(1).operation = store_weight else
               any_of(answers) when commands(1).is_output or commands(1).operation = send_weight else
               words(1) when commands(1).operation = accumulate and commands(1).slot = 0 else
               kept_input;

  move : process (clk)
    variable operation : operation_type;
  begin
    if rising_edge(clk) then
      commands(0) <= coming;
      for step in 1 to commands'high loop
        commands(step) <= commands(step - 1);
      end loop;
      words <= unsigned(host_data(number'range)) & words(0 to 0);
      owed  <= owed + choose(sends(coming), 1, 0) - choose(is_valid = '1' and out_ready = '1', 1, 0);

      operation := commands(1).operation;
      if operation = take_error and commands(1).is_output then
        addend <= widened(words(1), FORMAT);
      elsif operation = take_error or (operation = pass_on and commands(1).slot /= hidden_passes(SHAPE)) then
        addend <= widened(partial_sum, FORMAT);
      elsif operation = accumulate or operation = pass_on then
        addend <= (others => '0');
      elsif operation = take_slope then
        addend <= widened(one(FORMAT), FORMAT);
      else
        addend <= widened(nothing(FORMAT), FORMAT);
      end if;
      for term in 1 to TERMS loop
        if operation = horner and commands(1).index = term - 1 then
          addend <= SERIES(term);
        end if;
      end loop;

      if rst = '1' then
        owed <= 0;
        for step in commands'range loop
          commands(step).operation <= rest;
        end loop;
      end if;
    end if;
  end process move;

  at_random : if STOCHASTIC generate
    generator : entity work.fxnn_backprop_noise
      generic map (
        SHAPE => SHAPE,
        SEED  => SEED,
        WIDTH => noise'length
      )
      port map (
        clk     => clk,
        command => commands(1),
        noise   => noise
      );
  end generate at_random;

  each_unit : for position in 0 to SHAPE.unit_count - 1 generate
    processor : entity work.fxnn_backprop_unit
      generic map (
        FORMAT            => FORMAT,
        SHAPE             => SHAPE,
        POSITION          => position,
        FIRST_TERM        => SERIES(0),
        STOCHASTIC        => STOCHASTIC,
        WEIGHT_STYLE      => WEIGHT_STYLE,
        LAST_WEIGHT_STYLE => LAST_WEIGHT_STYLE,
        NOTE_STYLE        => NOTE_STYLE
      )
      port map (
        clk       => clk,
        commands  => commands(0 to 5),
        divided   => commands(DIVIDED_AT),
        broadcast => broadcast,
        noise     => noise,
        addend    => addend,
        ring_in   => ring(position),
        ring_out  => ring(position + 1),
        answer    => answers(position)
      );
  end generate each_unit;
end architecture rtl;
