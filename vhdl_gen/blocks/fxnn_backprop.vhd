-- A machine that trains three layers of sigmoids, one sample at a time, after Takeya and others.
--
-- Each word from the host has a mode in its top two bits:
--   0 recognize  INPUTS words in, OUTPUTS out
--   1 learn      INPUTS words and then OUTPUTS targets in; the outputs from before learning come out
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
    FORMAT     : number_format;
    INPUTS     : positive;
    HIDDEN     : positive;
    OUTPUTS    : positive;
    UNIT_COUNT : positive;
    RATE       : unsigned;
    MOMENTUM   : unsigned;
    TAYLOR     : unsigned  -- The sigmoid's denominator: its coefficients side by side, highest power first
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
  constant TERMS : positive := TAYLOR'length / FORMAT.width - 1;

  subtype number is unsigned(FORMAT.width - 1 downto 0);
  type number_array is array (natural range <>) of number;

  function coefficients return number_array is
    constant ALL_BITS : unsigned(TAYLOR'length - 1 downto 0) := TAYLOR;
    variable each     : number_array(0 to TERMS);
  begin
    for term in each'range loop
      each(term) := unsigned(lane_of(std_logic_vector(ALL_BITS), TERMS - term, FORMAT.width));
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

  constant SERIES : number_array(0 to TERMS) := coefficients;

  signal host_valid, host_ready     : std_logic;
  signal host_data                  : std_logic_vector(in_data'range);
  signal replay_valid, replay_ready : std_logic;
  signal replay_data, taken         : std_logic_vector(number'range);
  signal keeps_word, may_go, sends  : std_logic;
  signal coming, command            : command_type := RESTING;
  signal word, broadcast            : number;
  signal ring                       : number_array(0 to UNIT_COUNT);
  signal answers, activations       : number_array(0 to UNIT_COUNT - 1);
  signal partial_sums               : number_array(0 to HIDDEN - 1) := (others => (others => '0'));
  signal hidden_neuron              : natural range 0 to HIDDEN - 1 := 0;
  signal hidden_pass                : natural range 0 to (HIDDEN - 1) / (4 * UNIT_COUNT) := 0;
  signal hidden_lane                : natural range 0 to 4 * UNIT_COUNT - 1 := 0;
begin
  from_host : entity work.fxnn_fifo
    generic map (
      DEPTH => 2 ** levels(INPUTS + OUTPUTS + 2),
      WIDTH => FORMAT.width + 2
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

  -- It holds a whole sample, and so always has room.
  current_sample : entity work.fxnn_fifo
    generic map (
      DEPTH => 2 ** levels(INPUTS + 2),
      WIDTH => FORMAT.width
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => keeps_word,
      in_ready  => open,
      in_data   => taken,
      out_valid => replay_valid,
      out_ready => replay_ready,
      out_data  => replay_data
    );

  control : entity work.fxnn_backprop_control
    generic map (
      INPUTS     => INPUTS,
      HIDDEN     => HIDDEN,
      OUTPUTS    => OUTPUTS,
      UNIT_COUNT => UNIT_COUNT,
      TERMS      => TERMS
    )
    port map (
      clk          => clk,
      rst          => rst,
      mode         => host_data(FORMAT.width + 1 downto FORMAT.width),
      host_valid   => host_valid,
      replay_valid => replay_valid,
      may_go       => may_go,
      takes_host   => host_ready,
      takes_replay => replay_ready,
      keeps_word   => keeps_word,
      command      => coming,
      stage        => stage
    );

  taken     <= replay_data when replay_ready = '1' else host_data(number'range);
  sends     <= to_logic(command.operation = send_output or command.operation = send_weight);
  may_go    <= out_ready or not sends;
  out_valid <= sends;
  out_data  <= std_logic_vector(any_of(answers));

  broadcast <= SERIES(smaller(command.index, TERMS))
                 when command.operation = take_size or command.operation = horner else
               RATE when command.operation = times_rate else
               MOMENTUM when command.operation = decay else
               partial_sums(hidden_neuron) when command.operation = take_error and not command.is_output else
               any_of(activations) when command.is_output and
                                        (command.operation = accumulate or command.operation = add_step) else
               word;
  ring(0)   <= partial_sums(smaller(command.index, HIDDEN - 1)) when command.pass > 0 else (others => '0');

  move : process (clk)
  begin
    if rising_edge(clk) then
      if may_go = '1' then
        command <= coming;
        word    <= unsigned(taken);
      end if;
      if command.operation = pass_on and command.index >= 2 * UNIT_COUNT then
        partial_sums(command.index - 2 * UNIT_COUNT) <= ring(UNIT_COUNT);
      end if;
      -- The hidden neuron whose value or sum is next on the bus.
      if (command.is_output and (command.operation = accumulate or command.operation = add_step)) or
        (not command.is_output and command.operation = take_error) then
        hidden_neuron <= next_count(hidden_neuron, HIDDEN);
        hidden_lane   <= next_count(hidden_lane, 4 * UNIT_COUNT);
        if hidden_neuron = HIDDEN - 1 then
          hidden_pass <= 0;
          hidden_lane <= 0;
        elsif hidden_lane = 4 * UNIT_COUNT - 1 then
          hidden_pass <= next_count(hidden_pass, (HIDDEN - 1) / (4 * UNIT_COUNT) + 1);
        end if;
      end if;
      if rst = '1' then
        command       <= RESTING;
        hidden_neuron <= 0;
        hidden_pass   <= 0;
        hidden_lane   <= 0;
      end if;
    end if;
  end process move;

  each_unit : for position in 0 to UNIT_COUNT - 1 generate
    processor : entity work.fxnn_backprop_unit
      generic map (
        FORMAT     => FORMAT,
        INPUTS     => INPUTS,
        HIDDEN     => HIDDEN,
        OUTPUTS    => OUTPUTS,
        UNIT_COUNT => UNIT_COUNT,
        POSITION   => position
      )
      port map (
        clk         => clk,
        coming      => coming,
        command     => command,
        may_go      => may_go,
        broadcast   => broadcast,
        ring_in     => ring(position),
        ring_out    => ring(position + 1),
        hidden_pass => hidden_pass,
        hidden_lane => hidden_lane,
        answer      => answers(position),
        activation  => activations(position)
      );
  end generate each_unit;
end architecture rtl;
