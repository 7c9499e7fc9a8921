-- The control unit: walks through the stages, with a command in each cycle.
-- The mode that comes with a job's first word says what it is: 0 recognize, 1 learn, 2 load weights, 3 send them.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_backprop_pkg.all;

entity fxnn_backprop_control is
  generic (
    INPUTS     : positive;
    HIDDEN     : positive;
    OUTPUTS    : positive;
    UNIT_COUNT : positive;
    TERMS      : positive
  );
  port (
    clk          : in  std_logic;
    rst          : in  std_logic;
    mode         : in  std_logic_vector(1 downto 0);
    host_valid   : in  std_logic;
    replay_valid : in  std_logic;
    may_go       : in  std_logic;
    takes_host   : out std_logic;
    takes_replay : out std_logic;
    keeps_word   : out std_logic;  -- The word taken goes into the replay FIFO
    command      : out command_type;  -- RESTING while it waits
    stage        : out natural range 0 to 8  -- 8 outside the eight stages
  );
end entity fxnn_backprop_control;

architecture rtl of fxnn_backprop_control is
  type state_type is (idle, loading, sending, summing, sizing, series, dividing, mirroring, reporting, erring,
                      weighing, sloping, scaling, rating, ringing, decaying, stepping, changing);

  signal state     : state_type := idle;
  signal learns    : boolean    := false;
  signal is_output : boolean    := false;
  signal pass      : natural range 0 to HIDDEN + OUTPUTS := 0;
  signal lane      : natural range 0 to 4 * UNIT_COUNT := 0;
  signal neuron    : natural range 0 to HIDDEN + OUTPUTS := 0;
  signal index     : natural range 0 to INPUTS + HIDDEN + 2 * UNIT_COUNT + TERMS + 4 := 0;

  signal last_pass, last_input, last_lane, last_neuron : boolean;
  signal from_host, from_replay, go                    : boolean;

  type operation_table is array (state_type) of operation_type;
  constant OPERATIONS : operation_table := (
    rest, store_weight, send_weight, accumulate, take_size, horner, divide, mirror, send_output, take_error,
    times_output, take_slope, times_slope, times_rate, pass_on, decay, add_step, add_change);
begin
  last_pass   <= pass = choose(is_output, (OUTPUTS - 1) / (2 * UNIT_COUNT), (HIDDEN - 1) / (4 * UNIT_COUNT));
  last_input  <= index = choose(is_output, HIDDEN, INPUTS) - 1;
  last_neuron <= neuron = choose(is_output, OUTPUTS, HIDDEN) - 1;
  last_lane   <= lane = choose(is_output, 2 * UNIT_COUNT, 4 * UNIT_COUNT) - 1 or last_neuron;

  from_host   <= state = loading or (state = erring and is_output) or
                 (state = summing and not is_output and pass = 0) or (state = idle and mode = "11");
  from_replay <= not is_output and ((state = summing and pass > 0) or state = stepping);
  go          <= may_go = '1' and (host_valid = '1' or not (from_host or state = idle)) and
                 (replay_valid = '1' or not from_replay);

  takes_host   <= to_logic(go and from_host);
  takes_replay <= to_logic(go and from_replay);
  keeps_word   <= to_logic(go and not is_output and
                           ((state = summing and (learns or not last_pass)) or (state = stepping and not last_pass)));

  command <= (OPERATIONS(state), is_output, pass, lane, index) when go else RESTING;
  stage   <= 8 when state <= sending else
             choose(is_output, 2, 0) when state = summing else
             choose(is_output, 3, 1) when state <= reporting else
             choose(is_output and state /= ringing, 4, 5) when state <= ringing else
             choose(is_output, 6, 7);

  walk : process (clk)
    -- On to the next pass in the state `again`, or after the last one to `then_state` of a layer.
    procedure end_pass (again, then_state : state_type; then_output : boolean) is
    begin
      index <= 0;
      pass  <= pass + 1;
      state <= again;
      if last_pass then
        pass      <= 0;
        neuron    <= 0;
        state     <= then_state;
        is_output <= then_output;
      end if;
    end procedure end_pass;

    procedure count_to (last : boolean; then_state : state_type) is
    begin
      index <= choose(last, 0, index + 1);
      if last then
        state <= then_state;
      end if;
    end procedure count_to;

    procedure next_neuron is
    begin
      neuron <= neuron + 1;
      lane   <= choose(last_lane, 0, lane + 1);
    end procedure next_neuron;
  begin
    if rising_edge(clk) then
      if not go then
        null;
      elsif state = idle then
        learns <= mode = "01";
        state  <= summing;
        if mode = "10" then
          state <= loading;
        elsif mode = "11" then
          state <= sending;
        end if;
      elsif state = loading or state = sending then
        count_to(last_input, state);
        if last_input then
          next_neuron;
          if last_lane and is_output then
            end_pass(state, idle, false);
          elsif last_lane then
            end_pass(state, state, true);
          end if;
        end if;
      elsif state = summing then
        count_to(last_input, sizing);
      elsif state = sizing then
        state <= series;
        index <= 1;
      elsif state = series then
        count_to(index = TERMS, dividing);
      elsif state = dividing then
        count_to(index = choose(is_output, 1, 3), mirroring);
      elsif state = mirroring and is_output then
        end_pass(summing, reporting, true);
      elsif state = mirroring then
        end_pass(summing, summing, true);
      elsif state = reporting then
        next_neuron;
        if last_lane and learns then
          end_pass(reporting, erring, true);
        elsif last_lane then
          end_pass(reporting, idle, false);
        end if;
      elsif state = erring then
        next_neuron;
        if last_lane then
          state <= weighing;
        end if;
      elsif state = weighing then
        state <= sloping;
      elsif state = sloping then
        state <= scaling;
      elsif state = scaling then
        state <= rating;
      elsif state = rating and is_output then
        end_pass(erring, ringing, true);
      elsif state = rating then
        end_pass(erring, decaying, true);
      elsif state = ringing then
        index <= index + 1;
        if index = HIDDEN + 2 * UNIT_COUNT - 1 then
          end_pass(ringing, erring, false);
        end if;
      elsif state = decaying then
        state <= stepping;
      elsif state = stepping then
        state <= changing;
      elsif not last_input then
        state <= decaying;
        index <= index + 1;
      elsif is_output then
        end_pass(decaying, decaying, false);
      else
        end_pass(decaying, idle, false);
      end if;
      if rst = '1' then
        state     <= idle;
        is_output <= false;
        pass      <= 0;
        lane      <= 0;
        neuron    <= 0;
        index     <= 0;
      end if;
    end if;
  end process walk;
end architecture rtl;
