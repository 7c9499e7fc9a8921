-- A processing unit: four lanes, each a multiplier, an adder and a memory, and one divider.
-- In each pass a lane holds one hidden neuron, and each of the first two an output neuron too.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_number_pkg.all;
use work.fxnn_backprop_pkg.all;

entity fxnn_backprop_unit is
  generic (
    FORMAT     : number_format;
    INPUTS     : positive;
    HIDDEN     : positive;
    OUTPUTS    : positive;
    UNIT_COUNT : positive;
    POSITION   : natural
  );
  port (
    clk         : in  std_logic;
    coming      : in  command_type;  -- A cycle early, to address the memories
    command     : in  command_type;
    may_go      : in  std_logic;
    broadcast   : in  unsigned(FORMAT.width - 1 downto 0);
    ring_in     : in  unsigned(FORMAT.width - 1 downto 0);
    ring_out    : out unsigned(FORMAT.width - 1 downto 0);
    hidden_pass : in  natural;
    hidden_lane : in  natural;
    answer      : out unsigned(FORMAT.width - 1 downto 0);  -- For the host; zero unless it is held here
    activation  : out unsigned(FORMAT.width - 1 downto 0)  -- That hidden neuron's value, likewise
  );
end entity fxnn_backprop_unit;

architecture rtl of fxnn_backprop_unit is
  constant HIDDEN_PASSES : positive := (HIDDEN - 1) / (4 * UNIT_COUNT) + 1;
  constant OUTPUT_PASSES : positive := (OUTPUTS - 1) / (2 * UNIT_COUNT) + 1;

  subtype number is unsigned(FORMAT.width - 1 downto 0);
  type number_array is array (natural range <>) of number;

  constant NIL       : number := (others => '0');
  constant PLUS_ONE  : number := one(FORMAT);
  constant MINUS_ONE : number := one(FORMAT, true);

  signal sums, answers, activations : number_array(0 to 3);
  signal divisor, inverse           : number;
begin
  divisor    <= sums(command.index mod 4) when command.operation = divide else PLUS_ONE;
  inverse    <= reciprocal(divisor, FORMAT);
  ring_out   <= sums(1);
  answer     <= answers(0) or answers(1) or answers(2) or answers(3);
  activation <= activations(0) or activations(1) or activations(2) or activations(3);

  each_lane : for lane in 0 to 3 generate
    constant PASSES : positive := HIDDEN_PASSES + choose(lane < 2, OUTPUT_PASSES, 0);
    constant DEPTH  : positive := HIDDEN_PASSES * INPUTS + choose(lane < 2, OUTPUT_PASSES * HIDDEN, 0);
    constant PLACE  : natural  := 2 * POSITION + lane;  -- In the ring, and among the lanes of the output layer

    signal weights, changes       : number_array(0 to DEPTH - 1)  := (others => NIL);
    signal results, deltas, steps : number_array(0 to PASSES - 1) := (others => NIL);
    signal weight, change         : number                        := NIL;
    signal sum, spare             : number                        := NIL;
    signal was_positive           : boolean                       := false;
    signal read_at, write_at      : natural range 0 to DEPTH - 1  := 0;
    signal slot                   : natural range 0 to PASSES - 1;
    signal takes_part, is_meant   : boolean;
    signal has_neuron             : boolean;

    function address_for (order : command_type) return natural is
    begin
      if not order.is_output then
        return order.pass * INPUTS + smaller(order.index, INPUTS - 1);
      elsif lane >= 2 then
        return 0;
      end if;
      -- A partial sum reaches each lane of the ring one cycle after the lane before.
      return HIDDEN_PASSES * INPUTS + order.pass * HIDDEN +
        smaller(larger(order.index - choose(order.operation = pass_on, PLACE, 0), 0), HIDDEN - 1);
    end function address_for;
  begin
    takes_part <= lane < 2 or not command.is_output;
    is_meant   <= takes_part and command.lane = choose(command.is_output, PLACE, 4 * POSITION + lane);
    has_neuron <= not command.is_output or command.pass * 2 * UNIT_COUNT + PLACE < OUTPUTS;
    slot       <= smaller(command.pass + choose(command.is_output, HIDDEN_PASSES, 0), PASSES - 1);
    read_at    <= address_for(coming);

    sums(lane)        <= sum;
    activations(lane) <= results(hidden_pass) when hidden_lane = 4 * POSITION + lane else NIL;
    answers(lane)     <= NIL when not is_meant else weight when command.operation = send_weight else results(slot);

    compute : process (clk)
      variable operation       : operation_type;
      variable a, b, c, result : number;
    begin
      if rising_edge(clk) then
        if may_go = '1' then
          weight   <= weights(read_at);
          change   <= changes(read_at);
          write_at <= read_at;
        end if;

        operation := command.operation;
        a         := sum;
        b         := broadcast;
        c         := nothing(FORMAT);
        if operation = accumulate then
          a := weight;
          c := sum;
          if command.index = 0 then
            c := NIL;
          end if;
        elsif operation = take_size and is_positive(sum, FORMAT) then
          b := PLUS_ONE;
        elsif operation = take_size then
          b := MINUS_ONE;
        elsif operation = horner then
          b := spare;
          c := broadcast;
        elsif operation = mirror and was_positive then
          b := MINUS_ONE;
          c := PLUS_ONE;
        elsif operation = mirror then
          b := PLUS_ONE;
        elsif operation = take_error then
          a := results(slot);
          b := MINUS_ONE;
          c := broadcast;
        elsif operation = times_output then
          b := results(slot);
        elsif operation = take_slope then
          a := results(slot);
          b := MINUS_ONE;
          c := PLUS_ONE;
        elsif operation = times_slope then
          b := spare;
        elsif operation = pass_on then
          a := deltas(slot);
          b := weight;
          c := sums(0);
          if lane = 0 then
            c := ring_in;
          end if;
        elsif operation = decay then
          a := change;
        elsif operation = add_step then
          a := steps(slot);
          c := sum;
        elsif operation = add_change then
          b := PLUS_ONE;
          c := weight;
        end if;

        if takes_part and operation > send_weight and operation /= send_output and
          (operation /= take_error or is_meant) then
          result := add(multiply(a, b, FORMAT), c, FORMAT);
          sum    <= result;
          if operation = take_size then
            was_positive <= is_positive(sum, FORMAT);
            spare        <= result;
            sum          <= broadcast;
          elsif operation = divide and command.index = lane then
            sum <= inverse;
          elsif operation = divide then
            sum <= sum;
          elsif operation = mirror then
            results(slot) <= result;
          elsif operation = take_error and not command.is_output then
            sum <= broadcast;
          elsif operation = take_slope then
            spare <= result;
            sum   <= sum;
          elsif operation = times_slope and has_neuron then
            deltas(slot) <= result;
          elsif operation = times_rate and has_neuron then
            steps(slot) <= result;
          end if;
        else
          result := broadcast;
        end if;

        if (operation = store_weight and is_meant) or (operation = add_change and takes_part) then
          weights(write_at) <= result;
          changes(write_at) <= sum and (number'range => to_logic(operation = add_change));
        end if;
      end if;
    end process compute;
  end generate each_lane;
end architecture rtl;
