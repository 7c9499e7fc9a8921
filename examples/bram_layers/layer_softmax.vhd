-- A dense layer with softmax. The table holds exp(-distance from the greatest), with 15 fraction bits.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.layer_pkg.all;

entity layer_softmax is
  generic (
    NUMOFX, NUMOFN : positive;
    BASE           : natural;

    SOFTMAX_INDEX_SHIFT : natural;
    SOFTMAX_TABLE       : power_array
  );
  port (
    clk      : in  std_logic;
    load     : in  load_port;
    link_in  : in  layer_link;
    link_out : out layer_link := ('0', (others => (others => '0')))
  );
end entity layer_softmax;

architecture rtl of layer_softmax is
  type phase_type is (idle, comparing, summing, dividing, scaling);

  signal logits     : layer_link;
  signal phase      : phase_type := idle;
  signal neuron     : natural range 0 to NUMOFN - 1 := 0;
  signal greatest   : word := (others => '0');
  signal total      : unsigned(23 downto 0);
  signal reciprocal : unsigned(17 downto 0);
begin
  neurons : entity work.neuron_bank
    generic map (NUMOFX => NUMOFX, NUMOFN => NUMOFN, BASE => BASE)
    port map (clk => clk, load => load, link_in => link_in, link_out => logits);

  normalize : process (clk)
    constant STEP  : positive := 2 ** SOFTMAX_INDEX_SHIFT;
    variable index : integer;
    variable power : unsigned(15 downto 0);
  begin
    if rising_edge(clk) then
      index := (to_integer(greatest) - to_integer(logits.values(neuron)) + STEP - 1) / STEP;
      if index < 0 or index > SOFTMAX_TABLE'high then
        index := SOFTMAX_TABLE'high;
      end if;
      power         := SOFTMAX_TABLE(index);
      link_out.done <= '0';
      if phase = idle and logits.done = '1' then
        phase    <= comparing;
        greatest <= logits.values(0);
        total    <= (others => '0');
      elsif phase = dividing then
        reciprocal <= resize(shift_left(to_unsigned(1, 33), 32) / total, reciprocal'length);
        phase      <= scaling;
      elsif phase /= idle then
        if phase = comparing and logits.values(neuron) > greatest then
          greatest <= logits.values(neuron);
        elsif phase = summing then
          total <= total + power;
        elsif phase = scaling then
          link_out.values(neuron) <= narrowed(signed(resize(power * reciprocal, sum'length)), 32 - FRACTION, 0, 32767);
        end if;
        neuron <= (neuron + 1) mod NUMOFN;
        if neuron = NUMOFN - 1 and phase = scaling then
          phase         <= idle;
          link_out.done <= '1';
        elsif neuron = NUMOFN - 1 and phase = comparing then
          phase <= summing;
        elsif neuron = NUMOFN - 1 then
          phase <= dividing;
        end if;
      end if;
    end if;
  end process normalize;
end architecture rtl;
