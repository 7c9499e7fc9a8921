library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

package my_types is
  type weight_matrix is array (natural range <>, natural range <>) of signed(7 downto 0);
  type bias_list is array (natural range <>) of integer;
end package my_types;

-- A dense layer with ReLU and a multiplier for each neuron. It takes all inputs, and then sends all results.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.my_types.all;

entity my_dense_relu is
  generic (
    N_IN, N_OUT : positive;
    SHIFT       : positive;
    WEIGHTS     : weight_matrix;  -- (neuron, input)
    BIAS        : bias_list
  );
  port (
    clock, reset : in  std_logic;
    x_valid      : in  std_logic;
    x_ready      : out std_logic;
    x            : in  unsigned(7 downto 0);
    y_valid      : out std_logic;
    y_ready      : in  std_logic;
    y            : out unsigned(7 downto 0)
  );
end entity my_dense_relu;

architecture rtl of my_dense_relu is
  type sum_array is array (0 to N_OUT - 1) of signed(31 downto 0);

  signal sums    : sum_array := (others => (others => '0'));
  signal rounded : signed(31 downto 0);
  signal step    : natural range 0 to N_IN + N_OUT - 1 := 0;
begin
  x_ready <= '1' when step < N_IN else '0';
  y_valid <= '0' when step < N_IN else '1';
  rounded <= sums(0) + 2 ** (SHIFT - 1);
  y       <= x"00" when rounded < 0 else
             x"FF" when rounded(31 downto SHIFT) > 255 else
             unsigned(rounded(SHIFT + 7 downto SHIFT));

  compute : process (clock)
    variable weight : signed(7 downto 0);
  begin
    if rising_edge(clock) then
      if reset = '1' then
        step <= 0;
      elsif step < N_IN and x_valid = '1' then
        for neuron in sums'range loop
          -- GHDL 2 cannot synthesize WEIGHTS(neuron, step).
          weight := WEIGHTS(neuron, 0);
          for index in 1 to N_IN - 1 loop
            if step = index then
              weight := WEIGHTS(neuron, index);
            end if;
          end loop;
          if step = 0 then
            sums(neuron) <= to_signed(BIAS(neuron), 32) + weight * signed('0' & x);
          else
            sums(neuron) <= sums(neuron) + weight * signed('0' & x);
          end if;
        end loop;
        step <= step + 1;
      elsif step >= N_IN and y_ready = '1' then
        sums <= sums(1 to N_OUT - 1) & sums(0);
        step <= (step + 1) mod (N_IN + N_OUT);
      end if;
    end if;
  end process compute;
end architecture rtl;
